#include "operator/plan/pods/merge.h"

#include <fmt/core.h>

#include <map>

#include "operator/api/json_access.h"
#include "operator/plan/pods/pods.h"

namespace tender::plan {
namespace {

using api::At;
using api::Json;

struct ListRule {
  const char* key;
  bool whole;  // An item is one of several kinds, so the user's replaces Tender's and is not mixed with it.
};

const ListRule* RuleFor(const std::string& path) {
  static const std::map<std::string, ListRule> kRules{{"containers", {"name", false}},
                                                      {"initContainers", {"name", false}},
                                                      {"env", {"name", true}},
                                                      {"volumes", {"name", true}},
                                                      {"volumeMounts", {"mountPath", true}},
                                                      {"ports", {"containerPort", false}},
                                                      {"imagePullSecrets", {"name", true}}};
  const auto found = kRules.find(path.substr(path.rfind('.') + 1));
  return found == kRules.end() ? nullptr : &found->second;
}

void MergeList(Json& base, const Json& patch, const ListRule& rule, const std::string& path) {
  for (size_t i = 0; i < patch.size(); ++i) {
    const Json& item = patch[i];
    const std::string item_path = fmt::format("{}[{}]", path, i);
    if (At(item, rule.key).is_null()) throw TemplateError(fmt::format("{} needs a {}.", item_path, rule.key));
    auto found = std::find_if(base.begin(), base.end(),
                              [&](const Json& b) { return At(b, rule.key) == item[rule.key]; });
    if (At(item, "$patch") == "delete") {
      if (found != base.end()) base.erase(found);
      continue;
    }
    if (found == base.end()) found = base.insert(found, Json::object());
    if (rule.whole) found->clear();
    StrategicMerge(*found, item, item_path);
  }
}

void MergeObject(Json& base, const Json& patch, const std::string& path) {
  if (base.is_null() || At(patch, "$patch") == "replace") base = Json::object();
  for (const auto& [key, value] : patch.items()) {
    if (key == "$patch") continue;
    if (value.is_null() || At(value, "$patch") == "delete") {
      base.erase(key);
    } else {
      StrategicMerge(base[key], value, fmt::format("{}.{}", path, key));
    }
  }
}

}  // namespace

void StrategicMerge(Json& base, const Json& patch, const std::string& path) {
  if (base.is_structured() && base.type() != patch.type()) {
    throw TemplateError(fmt::format("{} must be {}.", path, base.is_array() ? "a list" : "an object"));
  }
  const ListRule* rule = patch.is_array() && base.is_array() ? RuleFor(path) : nullptr;
  if (rule) {
    MergeList(base, patch, *rule, path);
  } else if (patch.is_object() && (base.is_object() || base.is_null())) {
    MergeObject(base, patch, path);
  } else {
    base = patch;
  }
}

}  // namespace tender::plan
