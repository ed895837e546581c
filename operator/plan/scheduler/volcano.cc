// Runs a job's workers as one PodGroup of Volcano's. Pods beyond the fewest that the job needs join as they
// can.
#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/pods/parts.h"
#include "operator/plan/scheduler/scheduler.h"
#include "protocol/queue_names.h"
#include "protocol/reasons.h"

namespace tender::plan {
namespace {

constexpr auto kPodGroup = api::Companion::Kind::kPodGroup;

// It has no minResources. A group that loses a pod while the others are staging goes back to Pending, and
// Volcano would then add those to what the group already holds before it let the replacement in.
CreateCompanion PodGroup(const View& view, const std::string& name) {
  Json spec{{"queue", view.spec().queue.name}, {"minMember", view.spec().least_workers()}};
  const std::string priority =
      api::TextAt(Json::parse(view.spec().pod_template.json), "spec", "priorityClassName");
  if (!priority.empty()) spec["priorityClassName"] = priority;
  return {kPodGroup, name,
          protocol::Dump({{"apiVersion", protocol::kVolcanoApiVersion},
                          {"kind", "PodGroup"},
                          {"metadata", Metadata(view.job(), name)},
                          {"spec", spec}})};
}

Cause ExplainRefusal(const api::Refusal& refusal, const std::string& queue) {
  if (refusal.kind == api::Refusal::Kind::kNoSuchKind) {
    return {reason::kSchedulerMissing,
            "spec.scheduling.volcanoQueue is set, but the cluster has no PodGroups. Install Volcano and the "
            "job goes "
            "on. Or suspend the job and remove the field."};
  }
  return {reason::kPodGroupRefused,
          fmt::format(R"({}. The job goes on when Volcano accepts a PodGroup for queue "{}".)",
                      refusal.message, queue)};
}

class Volcano : public Scheduler {
  Provision Prepare(const View& view) const override {
    const std::string name = GroupName(view);
    if (view.members.Placed() == view.spec().pods() || view.seen.Has(kPodGroup, name)) return {};
    const auto& refusal = view.seen.companion_refusal;
    return {{PodGroup(view, name)},
            refusal ? ExplainRefusal(*refusal, view.spec().queue.name)
                    : Cause{reason::kStarting, fmt::format("Creating PodGroup {}.", name)}};
  }

  PodEdit Joiner(const View& view) const override {
    return [group = GroupName(view)](int, Json& pod) {
      pod["metadata"]["annotations"][protocol::kVolcanoGroupAnnotation] = group;
      pod["spec"]["schedulerName"] = protocol::kVolcanoScheduler;
    };
  }

  std::optional<Cause> Explain(const View& view, const api::Pod& pod, Timer& timer) const override {
    if (!pod.worker || pod.kueue.gated) return Scheduler::Explain(view, pod, timer);
    const std::string& queue = view.spec().queue.name;
    if (pod.unschedulable.empty() && timer.Reached(pod.created_at + kSchedulerPatience)) {
      return Cause{
          reason::kSchedulerMissing,
          fmt::format(
              R"(spec.scheduling.volcanoQueue is set, but no scheduler named "volcano" has looked at )"
              R"(pod {} in {} s. Check that Volcano's scheduler runs and that queue "{}" exists. Or )"
              "suspend the job and remove the field.",
              pod.name, kSchedulerPatience.count(), queue)};
    }
    return Cause{reason::kQueued,
                 fmt::format(R"(Waiting for Volcano to place PodGroup {} from queue "{}".{}{})", pod.group,
                             queue, pod.unschedulable.empty() ? "" : " ", pod.unschedulable)};
  }

  // Deletes each PodGroup that will get no more pods, once those that it has have stopped.
  Actions Tidy(const View& view, Timer&) const override {
    Actions actions;
    for (const api::Companion& group : view.seen.companions) {
      if (group.kind != kPodGroup || group.owner_uid != view.job().uid || group.deleting) continue;
      if (!view.status.finished() && group.name == GroupName(view)) continue;
      // Without the group, Volcano would give away quota that these pods still use.
      const auto uses = [&](const auto& pod) { return pod->group == group.name && !pod->ended; };
      if (std::ranges::none_of(view.seen.pods, uses))
        actions.emplace_back(DeleteCompanion{group.kind, group.name, group.uid});
    }
    return actions;
  }
};

const Volcano kScheduler;
const Registration kRegistration(protocol::kVolcanoScheduler, kScheduler);

}  // namespace
}  // namespace tender::plan
