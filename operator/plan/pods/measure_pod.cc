#include "operator/api/names.h"
#include "operator/plan/pods/placement.h"

namespace tender::plan {
namespace {

using api::At;

constexpr char kRequired[] = "requiredDuringSchedulingIgnoredDuringExecution";

bool IsOnlyForWorkers(const std::string& key) {
  // The first four would make a gang scheduler count the measure pod as a worker. The rest name networks and
  // containers that it lacks.
  for (const char* domain :
       {"kueue.x-k8s.io/", "scheduling.k8s.io/", "scheduling.x-k8s.io/", "volcano.sh/", "cni.cncf.io/",
        "networking.gke.io/", "container.apparmor.", "istio.io/", "linkerd.io/"}) {
    if (key.find(domain) != std::string::npos) return true;
  }
  return false;
}

// What decides who the pod is and which storage it can reach. Cloud identities go by labels and annotations
// too.
void Inherit(const Json& wanted, Json& pod) {
  for (const char* kind : {"labels", "annotations"}) {
    for (const auto& [key, value] : At(wanted, "metadata", kind).items()) {
      if (!IsOnlyForWorkers(key) && !value.is_null()) pod["metadata"][kind][key] = value;
    }
  }
  for (const char* key :
       {"serviceAccountName", "automountServiceAccountToken", "securityContext", "tolerations",
        "imagePullSecrets", "priorityClassName", "dnsConfig", "hostAliases"}) {
    if (const Json& value = At(wanted, "spec", key); !value.is_null()) pod["spec"][key] = value;
  }
}

// The workers' nodes surely have the storage's driver. It is only a preference, so that a GPU pool that is
// scaled to zero is not woken to count files.
void PreferWorkersNodes(const Blueprint& blueprint, const Json& wanted, Json& pod) {
  Json terms = At(wanted, "spec", "affinity", "nodeAffinity", kRequired, "nodeSelectorTerms");
  Json with_gpus = blueprint.spec.gpus_per_worker > 0 ? WorkersNodes(blueprint.seen) : Json();
  if (!with_gpus.is_null()) terms.push_back(std::move(with_gpus));
  for (const auto& [key, value] : At(wanted, "spec", "nodeSelector").items()) {
    const Json rule{{"key", key}, {"operator", "In"}, {"values", Json::array({value})}};
    terms.push_back({{"matchExpressions", Json::array({rule})}});
  }
  for (const Json& term : terms) PreferNodes(term, 100, pod);
}

void RequireWorkersNodes(const Blueprint& blueprint, const Json& wanted, Json& pod) {
  Json& spec = pod["spec"];
  for (const auto& [key, value] : At(wanted, "spec", "nodeSelector").items())
    spec["nodeSelector"][key] = value;
  if (const Json& required = At(wanted, "spec", "affinity", "nodeAffinity", kRequired); !required.is_null())
    spec["affinity"]["nodeAffinity"][kRequired] = required;
  // Nothing else would make an autoscaler or Kueue choose such a node. But it takes no GPU outside the job's
  // queue.
  const api::JobSpec& job = blueprint.spec;
  if (job.gpus_per_worker > 0 && !job.gpus_by_claim && (job.queue.name.empty() || job.in_kueue()))
    spec["containers"][0]["resources"]["limits"][blueprint.seen.gpu_resource()] = 1;
}

// By itself, since a namespace may let no pod run outside a queue.
void JoinQueue(const api::JobSpec& spec, const Json& wanted, Json& pod) {
  if (!spec.in_kueue()) return;
  Json& labels = pod["metadata"]["labels"];
  labels[protocol::kKueueQueueLabel] = spec.queue.name;
  if (const Json& priority = At(wanted, "metadata", "labels", protocol::kKueuePriorityLabel);
      !priority.is_null())
    labels[protocol::kKueuePriorityLabel] = priority;
}

}  // namespace

CreatePod MeasurePod(const Blueprint& blueprint) {
  const std::string name = api::MeasurePodName(blueprint.job.name, blueprint.ledger.pool.incarnation);
  const std::string body = RenderPod([&] {
    const Json wanted = Json::parse(blueprint.spec.pod_template.json);
    Json pod = BasePod(blueprint, name);
    const size_t datasets = blueprint.spec.datasets.size();
    for (size_t i = 0; i < datasets; ++i) {
      Json container =
          DatasetContainer(blueprint, pod, i, "measure", {.termination_bytes = TerminationBytes(datasets)});
      pod["spec"]["containers"].push_back(std::move(container));
    }
    Inherit(wanted, pod);
    JoinQueue(blueprint.spec, wanted, pod);
    PreferWorkersNodes(blueprint, wanted, pod);
    if (blueprint.ledger.admission.measures_on_workers_nodes) RequireWorkersNodes(blueprint, wanted, pod);
    TolerateGpuTaint(blueprint, pod);
    SecurePod(blueprint, wanted, pod);
    return pod;
  });
  return {name, [body] { return std::string(body); }};
}

}  // namespace tender::plan
