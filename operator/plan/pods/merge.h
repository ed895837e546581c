// kubectl's strategic merge, for pod templates.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace tender::plan {

// Objects merge by key, the lists for which Kubernetes defines a merge key merge by it, and other lists are
// replaced. null and `$patch: delete` remove, and `$patch: replace` replaces. New list items go last, so a
// user's variables can name Tender's. Throws TemplateError, naming the field below `path` whose type does not
// match.
void StrategicMerge(nlohmann::json& base, const nlohmann::json& patch, const std::string& path);

}  // namespace tender::plan
