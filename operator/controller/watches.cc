#include "operator/controller/watches.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "operator/api/json_access.h"
#include "operator/api/names.h"
#include "operator/controller/requests.h"
#include "protocol/queue_names.h"

namespace tender::controller {
namespace {

using api::Json;
using Key = const std::string&;

// `set` gets null for an object that is gone or cannot be read, so that one bad object harms no other.
template <class Set>
std::unique_ptr<kube::Informer> Watch(kube::Client& client, const std::string& path, const char* selector,
                                      Set set, std::span<const char* const> unread_spec = {}) {
  const auto on_change = [set, path](Key key, const Json& object) {
    try {
      set(key, &object);
    } catch (const std::exception& error) {
      spdlog::error("{} in {} is ignored: {}", key, path, error.what());
      set(key, nullptr);
    }
  };
  return std::make_unique<kube::Informer>(
      client, path, selector,
      kube::Informer::Handlers{on_change, [set](Key key) { set(key, nullptr); }, unread_spec});
}

template <class T>
std::shared_ptr<const T> Shared(const Json* object, T (*parse)(const Json&)) {
  return object ? std::make_shared<const T>(parse(*object)) : nullptr;
}

template <class T>
std::optional<T> Optional(const Json* object, T (*parse)(const Json&)) {
  return object ? std::optional(parse(*object)) : std::nullopt;
}

std::string JobNameOf(const Json& object) {
  return api::TextAt(object, "metadata", "labels", api::kJobLabel);
}

}  // namespace

Watches::Watches(kube::Client& client, const std::vector<std::string>& namespaces,
                 const plan::Settings& settings, Store& store)
    : client_(client),
      store_(store),
      namespaces_(namespaces.empty() ? std::vector<std::string>{""} : namespaces),
      gpu_resource_(settings.gpu_resource_name) {
  leases_ =
      Watch(client, "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases", "",
            [&store](Key key, const Json* lease) {
              store.SetLease(key.substr(key.find('/') + 1),
                             lease ? ParseTime(api::TextAt(*lease, "spec", "renewTime")) : std::nullopt);
            });
  nodes_ = Watch(client, "/api/v1/nodes", "",
                 [&store](Key key, const Json* node) { store.SetNode(key, Shared(node, api::ParseNode)); });
  for (const std::string& ns : namespaces_) {
    Informers& informers = by_namespace_[ns] = WatchNamespace(ns);
    if (settings.network_policy)
      informers.push_back(WatchCompanions(api::Companion::Kind::kNetworkPolicy, ns));
  }
}

Watches::Informers Watches::WatchNamespace(const std::string& ns) {
  Informers informers;
  const std::string core = ns.empty() ? "/api/v1" : "/api/v1/namespaces/" + ns;
  informers.push_back(Watch(client_, JobsPath(ns), "", [this](Key key, const Json* object) {
    auto job = object ? std::make_shared<const api::Job>(api::ParseJob(*object, gpu_resource_)) : nullptr;
    if (job && job->spec.queue.scheduler == protocol::kVolcanoScheduler) WatchPodGroups();
    if (job && !job->spec.pod_template.device_claims.empty()) WatchDeviceClaims();
    store_.SetJob(key, std::move(job));
  }));
  const auto set_pod = [this](Key key, const Json* pod) {
    if (!pod) return store_.RemovePod(key);
    if (!api::At(*pod, "metadata", "annotations", protocol::kVolcanoGroupAnnotation).is_null())
      WatchPodGroups();
    store_.SetPod(key, JobNameOf(*pod), Shared(pod, api::ParsePod));
  };
  informers.push_back(Watch(client_, core + "/pods", api::kJobLabel, set_pod, api::kUnreadPodSpec));
  informers.push_back(
      Watch(client_, core + "/services", api::kJobLabel,
            [this](Key key, const Json* service) { store_.SetService(key, service != nullptr); }));
  informers.push_back(
      Watch(client_, core + "/persistentvolumeclaims", "",
            [this](Key key, const Json* claim) { store_.SetClaim(key, Optional(claim, api::ParseClaim)); }));
  informers.push_back(Watch(client_, core + "/limitranges", "", [this](Key key, const Json* range) {
    store_.SetLimitRange(key, Optional(range, api::ParseLimitRange));
  }));
  return informers;
}

std::unique_ptr<kube::Informer> Watches::WatchCompanions(api::Companion::Kind kind, const std::string& ns) {
  return Watch(client_, CompanionsPath(kind, ns), api::kJobLabel, [this, kind](Key key, const Json* object) {
    if (!object) return store_.SetCompanion(key, "", std::nullopt);
    store_.SetCompanion(key, JobNameOf(*object), api::ParseCompanion(kind, *object));
  });
}

void Watches::WatchPodGroups() {
  std::call_once(pod_groups_wanted_, [this] {
    for (const std::string& ns : namespaces_)
      pod_groups_.push_back(WatchCompanions(api::Companion::Kind::kPodGroup, ns));
  });
}

void Watches::WatchDeviceClaims() {
  const auto set = [this](Key key, std::string (*rekey)(Key), const Json* spec) {
    const size_t name = key.find('/') + 1;
    store_.SetDeviceClaim(key.substr(0, name) + rekey(key.substr(name)),
                          Optional(spec, api::ParseDeviceClaim));
  };
  const auto set_template = [set](Key key, const Json* object) {
    set(key, api::TemplateKey, object ? &api::At(*object, "spec", "spec") : nullptr);
  };
  // Every pod has claims of its own from its templates. No job can name those.
  const auto set_claim = [set](Key key, const Json* object) {
    const bool shared =
        object &&
        api::At(*object, "metadata", "annotations", "resource.kubernetes.io/pod-claim-name").is_null();
    set(key, api::ClaimKey, shared ? &api::At(*object, "spec") : nullptr);
  };
  std::call_once(device_claims_wanted_, [&] {
    for (const std::string& ns : namespaces_) {
      device_claims_.push_back(Watch(client_, DevicesPath(ns, "resourceclaimtemplates"), "", set_template));
      device_claims_.push_back(Watch(client_, DevicesPath(ns, "resourceclaims"), "", set_claim));
    }
  });
}

bool Watches::HasRead(const std::string& ns) const {
  const Informers& informers = by_namespace_.at(namespaces_.front().empty() ? "" : ns);
  return nodes_->synced() && std::ranges::all_of(informers, &kube::Informer::synced);
}

bool Watches::HasReadAny() const {
  return std::ranges::any_of(namespaces_, [this](const std::string& ns) { return HasRead(ns); });
}

}  // namespace tender::controller
