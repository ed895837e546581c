#include "operator/plan/pods/group.h"

#include "operator/api/queue_names.h"
#include "operator/plan/queue.h"

namespace tender::plan {
namespace {

void JoinKueue(const Draft& draft, int worker, Json& pod) {
  Json& labels = pod["metadata"]["labels"];
  labels[api::kKueueQueueLabel] = draft.spec.kueue_queue;
  labels[api::kKueueGroupLabel] = GroupName(draft);
  labels[api::kKueueIndexLabel] = std::to_string(worker);
  labels.erase(api::kKueueManaged);  // It is the proof that Kueue has seen the pod.
  Json& annotations = pod["metadata"]["annotations"];
  annotations[api::kKueueCountAnnotation] = std::to_string(draft.spec.workers);
  // Kueue would hash the preferred nodes too, which differ between workers and between a pod and its
  // replacement. It allows a group few roles, and admits no pod of a new one.
  annotations[api::kKueueRoleAnnotation] = "worker";
  // Kueue adds this gate itself. With ours, a pod that Kueue never sees cannot run outside the queue.
  Json& gates = pod["spec"]["schedulingGates"];
  if (api::Named(gates, "name", api::kKueueGate).is_null()) gates.push_back({{"name", api::kKueueGate}});
}

// What Volcano sets aside in the queue before it looks for nodes.
Json GroupRequests(const Draft& draft) {
  const api::MemoryStatus& memory = *draft.status.memory;
  const api::Resources& sidecars = draft.spec.pod_template.sidecar_requests;
  const auto of_all = [&](std::optional<int64_t> worker, std::optional<int64_t> beside) {
    const int64_t most = INT64_MAX / draft.spec.workers;
    return std::min(worker.value_or(0) + beside.value_or(0), most) * draft.spec.workers;
  };
  Json requests{
      {"cpu", api::FormatMillis(of_all(api::ParseMillis(memory.cpu_request), sidecars.cpu_millis))},
      {"memory", api::FormatQuantity(of_all(api::ParseQuantity(memory.request), sidecars.memory_bytes))}};
  if (draft.spec.gpus_per_worker > 0)
    requests[draft.seen.gpu_resource()] = of_all(draft.spec.gpus_per_worker, 0);
  return requests;
}

}  // namespace

void JoinGroup(const Draft& draft, int worker, Json& pod) {
  if (!draft.spec.kueue_queue.empty()) JoinKueue(draft, worker, pod);
  if (draft.spec.volcano_queue.empty()) return;
  pod["metadata"]["annotations"][api::kVolcanoGroupAnnotation] = GroupName(draft);
  pod["spec"]["schedulerName"] = api::kVolcanoScheduler;
}

CreateCompanion PodGroup(const Draft& draft, const std::string& name) {
  Json spec{{"queue", draft.spec.volcano_queue},
            {"minMember", draft.spec.workers},
            {"minResources", GroupRequests(draft)}};
  const std::string priority =
      api::TextAt(Json::parse(draft.spec.pod_template.json), "spec", "priorityClassName");
  if (!priority.empty()) spec["priorityClassName"] = priority;
  return {api::Companion::Kind::kPodGroup, name,
          protocol::Dump({{"apiVersion", api::kVolcanoApiVersion},
                          {"kind", "PodGroup"},
                          {"metadata", Metadata(draft.job, name)},
                          {"spec", spec}})};
}

}  // namespace tender::plan
