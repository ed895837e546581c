// Reads `spec.template`, which the API server stores unchecked.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "operator/api/spec.h"

namespace tender::api {

// Throws protocol::FormatError, naming the field, for a wrong type or a reserved field. Fields that no
// decision depends on are left for the API server to check when a pod is created.
PodTemplate ParsePodTemplate(const nlohmann::json& json);

// Throws likewise if the list of variables at `path` sets one of Tender's own.
void CheckEnv(const nlohmann::json& env, const std::string& path);

}  // namespace tender::api
