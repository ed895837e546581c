#include "operator/plan/pods/placement.h"

#include "operator/api/names.h"
#include "operator/plan/data/cache_keys.h"
#include "operator/plan/pool/barred.h"

namespace tender::plan {
namespace {

constexpr char kPreferred[] = "preferredDuringSchedulingIgnoredDuringExecution";
// Exempts a pod that avoids a node from spreading, also by the other workers' terms, which the scheduler
// counts too. They weigh as much as its wish does, and the bad node may be the only one without a worker.
constexpr char kMovedLabel[] = "tender.dev/moved";
// Each pod names only a few, so that a job's bytes do not grow with the square of its size.
constexpr size_t kMaxNamedNodes = 16;

Json Requirement(const char* key, const char* op, Json values) {
  return {{"key", key}, {"operator", op}, {"values", std::move(values)}};
}

Json WarmHosts(const Blueprint& blueprint, size_t index, int worker) {
  Json hosts = Json::array();
  const api::DatasetStatus& dataset = blueprint.datasets[index];
  const auto found = blueprint.seen.warm_nodes.find(CacheKey(blueprint.job, dataset, index, worker));
  if (dataset.staging != api::Staging::kNode || found == blueprint.seen.warm_nodes.end()) return hosts;
  const std::set<std::string>& warm = found->second;
  // With fewer warm nodes than workers, the other workers stay free to spread.
  const size_t turn = blueprint.spec.shards(blueprint.spec.datasets[index]) == 1 ? worker : 0;
  if (turn >= warm.size()) return hosts;
  auto next = std::next(warm.begin(), static_cast<std::ptrdiff_t>(turn));
  for (size_t i = 0; i < std::min(warm.size(), kMaxNamedNodes); ++i, ++next) {
    if (next == warm.end()) next = warm.begin();
    const api::Node* node = blueprint.seen.node(*next);
    if (node && node->labels.contains(api::kHostnameLabel))
      hosts.push_back(node->labels.at(api::kHostnameLabel));
  }
  return hosts;
}

// A requirement on a field takes only one value.
Json NotOn(const std::string& node) { return Requirement("metadata.name", "NotIn", Json::array({node})); }

void KeepOff(const std::vector<std::string>& nodes, Json& pod) {
  if (nodes.empty() || !api::At(pod, "spec", "nodeName").is_null()) return;
  Json& terms = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
                   ["nodeSelectorTerms"];
  if (terms.empty()) terms.push_back(Json::object());
  std::string names;
  for (const std::string& node : nodes) {
    for (Json& term : terms) term["matchFields"].push_back(NotOn(node));
    names.append(names.empty() ? "" : " ").append(node);
  }
  pod["metadata"]["annotations"][api::kBarredAnnotation] = names;
}

// The scheduler scales the best node's preferences to a full score, so a lone one would weigh as much as
// spreading. A heavier one that every node meets keeps this one weak.
void PreferHealthy(const std::set<std::string>& suspects, Json& pod) {
  if (suspects.empty()) return;
  Json fields = Json::array();
  for (const std::string& node : suspects) {
    if (fields.size() < kMaxNamedNodes) fields.push_back(NotOn(node));
  }
  PreferNodes({{"matchFields", std::move(fields)}}, 100, pod);
  PreferNodes({{"matchExpressions", Json::array({{{"key", api::kHostnameLabel}, {"operator", "Exists"}}})}},
              100, pod);
}

// An autoscaler that has a choice follows the preference, and one that has only Arm nodes passes over it.
void KeepToArchitecture(const std::string& architecture, Json& pod) {
  if (!architecture.empty()) {
    pod["spec"]["nodeSelector"][api::kArchitectureLabel] = architecture;
    return;
  }
  const Json usual = Requirement(api::kArchitectureLabel, "In", Json::array({api::kAmd64}));
  PreferNodes({{"matchExpressions", Json::array({usual})}}, 100, pod);
}

bool HasOwnLayout(const Json& spec) {
  return !api::At(spec, "affinity", "podAffinity").is_null() ||
         !api::At(spec, "affinity", "podAntiAffinity").is_null() ||
         !api::At(spec, "topologySpreadConstraints").is_null();
}

}  // namespace

void TolerateGpuTaint(const Blueprint& blueprint, Json& pod) {
  if (blueprint.spec.gpus_per_worker == 0) return;
  pod["spec"]["tolerations"].push_back({{"key", blueprint.seen.gpu_resource()}, {"operator", "Exists"}});
}

void PreferNodes(const Json& term, int weight, Json& pod) {
  pod["spec"]["affinity"]["nodeAffinity"][kPreferred].push_back({{"weight", weight}, {"preference", term}});
}

Json WorkersNodes(const Observed& seen) {
  Json hosts = Json::array();
  for (const api::Node* node : InService(EligibleNodes(seen))) {
    if (hosts.size() < kMaxNamedNodes && node->labels.contains(api::kHostnameLabel))
      hosts.push_back(node->labels.at(api::kHostnameLabel));
  }
  if (hosts.empty()) return nullptr;
  return {{"matchExpressions", Json::array({Requirement(api::kHostnameLabel, "In", std::move(hosts))})}};
}

void PlaceWorker(const Blueprint& blueprint, int worker, Json& pod) {
  KeepToArchitecture(blueprint.architecture, pod);
  KeepOff(BarredNodes(blueprint.ledger.pool), pod);
  PreferHealthy(blueprint.seen.suspect_nodes, pod);
  const api::Replacement* replacement = ReplacementOf(blueprint.ledger.pool, worker);
  const bool avoids = replacement && !replacement->avoid_node.empty();
  if (blueprint.spec.pods() > 1 && !avoids && !HasOwnLayout(pod["spec"])) {
    // Not counting its own index: the pod that it replaces may still be on the best node.
    const Json others =
        Json::array({Requirement(api::kJobLabel, "In", Json::array({blueprint.job.name})),
                     Requirement(api::kWorkerLabel, "NotIn", Json::array({std::to_string(worker)})),
                     {{"key", kMovedLabel}, {"operator", "DoesNotExist"}}});
    const Json term{{"labelSelector", {{"matchExpressions", others}}}, {"topologyKey", api::kHostnameLabel}};
    pod["spec"]["affinity"]["podAntiAffinity"][kPreferred].push_back(
        {{"weight", 100}, {"podAffinityTerm", term}});
  }
  if (avoids) {
    pod["metadata"]["labels"][kMovedLabel] = "true";
    PreferNodes({{"matchFields", Json::array({NotOn(replacement->avoid_node)})}}, 100, pod);
  }
  for (size_t i = 0; i < blueprint.datasets.size(); ++i) {
    Json hosts = WarmHosts(blueprint, i, worker);
    if (hosts.empty() || avoids) continue;
    const Json warm{
        {"matchExpressions", Json::array({Requirement(api::kHostnameLabel, "In", std::move(hosts))})}};
    PreferNodes(warm, 50, pod);
  }
}

}  // namespace tender::plan
