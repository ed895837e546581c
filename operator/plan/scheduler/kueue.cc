// Runs a job's workers as one pod group of Kueue's. Each spare queues by itself, so that it holds nobody up.
#include <fmt/core.h>

#include <algorithm>

#include "operator/api/json_access.h"
#include "operator/plan/scheduler/scheduler.h"
#include "protocol/queue_names.h"
#include "protocol/reasons.h"

namespace tender::plan {
namespace {

using api::Json;

bool IsMissed(const api::Pod& pod) { return pod.kueue.gated && !pod.kueue.managed; }
// One that is in no group keeps its own quota until it has stopped.
bool IsSpent(const api::Pod& pod) {
  return pod.kueue.held && pod.delete_by && !pod.spec_hash.empty() &&
         (!pod.group.empty() || pod.deleted_at_once);
}

// No kubelet will say that it has ended: its node is lost, or it was deleted by force and still runs.
bool WillNeverEnd(const View& view, const api::Pod& pod, Timer& timer) {
  return view.lost.contains(pod.node) ||
         (pod.deleted_at_once && !pod.node.empty() && timer.Reached(*pod.delete_by + kKillAllowance));
}

// Kueue counts every pod of the group but those that have failed, or were deleted before they had a node.
const api::Pod* StillCounted(const View& view) {
  const std::string group = GroupName(view);
  for (const api::Pod* pod : view.members.retired) {
    const bool failed = pod->ended && !pod->succeeded;
    if (pod->group == group && !failed && !(pod->delete_by && pod->node.empty())) return pod;
  }
  return nullptr;
}

ReleasePod Release(const api::Pod& pod) { return {pod.name, pod.uid, protocol::kKueueManaged}; }

// Also tells Kueue that no replacement will come.
ReleasePod EndGroup(const api::Pod& pod) {
  if (pod.group.empty()) return Release(pod);
  return {pod.name, pod.uid, protocol::kKueueManaged, {{protocol::kKueueRetriableAnnotation, "false"}}};
}

class Kueue : public Scheduler {
  // Kueue deletes a replacement as one too many while it still counts the pod before it.
  std::optional<Cause> Hold(const View& view) const override {
    const api::Pod* pod = StillCounted(view);
    if (!pod) return std::nullopt;
    return Cause{
        reason::kStarting,
        fmt::format(
            "Kueue takes a replacement only once pod {} has stopped. If it cannot, delete it with --force.",
            pod->name)};
  }

  PodEdit Joiner(const View& view) const override {
    return [queue = view.spec().queue.name, workers = view.spec().workers, group = GroupName(view)](
               int worker, Json& pod) {
      Json& labels = pod["metadata"]["labels"];
      labels[protocol::kKueueQueueLabel] = queue;
      labels.erase(protocol::kKueueManaged);  // It is the proof that Kueue has seen the pod.
      // Kueue adds this gate itself. With ours, a pod that Kueue never sees cannot run outside the queue.
      Json& gates = pod["spec"]["schedulingGates"];
      if (api::Named(gates, "name", protocol::kKueueGate).is_null())
        gates.push_back({{"name", protocol::kKueueGate}});
      if (worker >= workers) return;
      labels[protocol::kKueueGroupLabel] = group;
      labels[protocol::kKueueIndexLabel] = std::to_string(worker);
      Json& annotations = pod["metadata"]["annotations"];
      annotations[protocol::kKueueCountAnnotation] = std::to_string(workers);
      // Kueue would hash the preferred nodes too, which differ between workers and between a pod and its
      // replacement. It allows a group few roles, and admits no pod of a new one.
      annotations[protocol::kKueueRoleAnnotation] = "worker";
    };
  }

  // Kueue takes a pod only as it is created, so those that it missed are now and then made anew.
  QueueState State(const View& view, Timer& timer) const override {
    QueueState state{.waits = StillCounted(view) != nullptr};
    for (const api::Pod* pod : view.members.workers) {
      if (!pod) continue;
      state.waits |= pod->kueue.gated && !pod->group.empty();
      if (IsMissed(*pod) && timer.Reached(pod->created_at + kSchedulerPatience))
        state.missed.push_back(*pod->worker);
    }
    return state;
  }

  std::optional<Cause> Explain(const View& view, const api::Pod& pod, Timer& timer) const override {
    if (!pod.kueue.gated || (pod.group.empty() && !IsMissed(pod)))
      return Scheduler::Explain(view, pod, timer);
    if (IsMissed(pod)) {
      return Cause{
          reason::kSchedulerMissing,
          fmt::format(
              "The job names a queue of Kueue's, but Kueue did not take the job's pods, so they are "
              "held back. Install Kueue with its pod integration on for namespace {}, and the job goes "
              "on within a minute. Or suspend the job and remove spec.scheduling.kueueQueue or the "
              "queue's label.",
              view.job().ns)};
    }
    return Cause{
        reason::kQueued,
        fmt::format(R"(Waiting for Kueue to admit the job from queue "{}". )"
                    "`kubectl describe workload {}` says why, and whether that queue exists. Each worker "
                    "requests {} of memory and {} CPUs, which its resources in spec.template can lower.",
                    view.spec().queue.name, pod.group, view.status.memory->request,
                    view.status.memory->cpu_request)};
  }

  // Kueue would hold these pods for ever, with their quota, in wait for a replacement.
  Actions Tidy(const View& view, Timer& timer) const override {
    Actions actions;
    for (const auto& pod : view.seen.pods) {
      if (!pod->kueue.held) continue;
      const bool ours = pod->owner_uid == view.job().uid && !pod->group.empty();
      if (ours ? view.status.finished() || pod->group != GroupName(view) : IsSpent(*pod)) {
        actions.emplace_back(EndGroup(*pod));
      } else if (ours && pod->delete_by && (pod->ended ? pod->succeeded : WillNeverEnd(view, *pod, timer))) {
        // It will never be reported as failed, so it would keep its replacement out of the group.
        actions.emplace_back(Release(*pod));
      }
    }
    return actions;
  }

  Actions TidyOrphans(const Pods& pods) const override {
    Actions actions;
    for (const auto& pod : pods) {
      if (IsSpent(*pod)) actions.emplace_back(EndGroup(*pod));
    }
    return actions;
  }
};

const Kueue kScheduler;
const Registration kRegistration(protocol::kKueue, kScheduler);

}  // namespace
}  // namespace tender::plan
