#include "operator/controller/watches.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "operator/api/json_access.h"
#include "operator/api/names.h"

namespace tender::controller {
namespace {

using api::Json;
using Key = const std::string&;

// `set` gets null for an object that is gone or cannot be read, so that one bad object harms no other.
template <class Set>
std::unique_ptr<kube::Informer> Watch(kube::Client& client, const std::string& path, const char* selector,
                                      Set set) {
  const auto on_change = [set, path](Key key, const Json& object) {
    try {
      set(key, &object);
    } catch (const std::exception& error) {
      spdlog::error("{} in {} is ignored: {}", key, path, error.what());
      set(key, nullptr);
    }
  };
  return std::make_unique<kube::Informer>(
      client, path, selector, kube::Informer::Handlers{on_change, [set](Key key) { set(key, nullptr); }});
}

template <class T>
std::shared_ptr<const T> Shared(const Json* object, T (*parse)(const Json&)) {
  return object ? std::make_shared<const T>(parse(*object)) : nullptr;
}

template <class T>
std::optional<T> Optional(const Json* object, T (*parse)(const Json&)) {
  return object ? std::optional(parse(*object)) : std::nullopt;
}

}  // namespace

Watches::Watches(kube::Client& client, const std::vector<std::string>& namespaces, Store& store) {
  informers_.push_back(Watch(client, "/api/v1/nodes", "", [&store](Key key, const Json* node) {
    store.SetNode(key, Shared(node, api::ParseNode));
  }));
  if (namespaces.empty()) WatchNamespace(client, "", store);
  for (const std::string& ns : namespaces) WatchNamespace(client, "/namespaces/" + ns, store);
}

void Watches::WatchNamespace(kube::Client& client, const std::string& scope, Store& store) {
  const std::string core = "/api/v1" + scope;
  informers_.push_back(
      Watch(client, fmt::format("/apis/{}{}/trainingjobs", api::kApiVersion, scope), "",
            [&store](Key key, const Json* job) { store.SetJob(key, Shared(job, api::ParseJob)); }));
  informers_.push_back(Watch(client, core + "/pods", api::kJobLabel, [&store](Key key, const Json* pod) {
    if (!pod) return store.RemovePod(key);
    store.SetPod(key, api::TextAt(*pod, "metadata", "labels", api::kJobLabel), Shared(pod, api::ParsePod));
  }));
  informers_.push_back(
      Watch(client, core + "/services", api::kJobLabel,
            [&store](Key key, const Json* service) { store.SetService(key, service != nullptr); }));
  informers_.push_back(
      Watch(client, core + "/persistentvolumeclaims", "",
            [&store](Key key, const Json* claim) { store.SetClaim(key, Optional(claim, api::ParseClaim)); }));
  informers_.push_back(Watch(client, core + "/limitranges", "", [&store](Key key, const Json* range) {
    store.SetLimitRange(key, Optional(range, api::ParseLimitRange));
  }));
}

bool Watches::synced() const {
  return std::all_of(informers_.begin(), informers_.end(),
                     [](const auto& informer) { return informer->synced(); });
}

}  // namespace tender::controller
