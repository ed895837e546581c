#include "operator/plan/companions.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/api/digest.h"
#include "operator/plan/pods/pods.h"
#include "operator/plan/queue.h"

namespace tender::plan {
namespace {

using Kind = api::Companion::Kind;

bool Exists(const Draft& draft, Kind kind, const std::string& name) {
  return std::ranges::any_of(draft.seen.companions,
                             [&](const api::Companion& c) { return c.kind == kind && c.name == name; });
}

Cause ExplainPodGroupRefusal(const Draft& draft, const Refusal& refusal) {
  if (refusal.code == 404) {
    return {kSchedulerMissing,
            "spec.scheduling.volcanoQueue is set, but the cluster has no PodGroups. Install Volcano and the "
            "job goes on. Or suspend the job and remove the field."};
  }
  return {"PodGroupRefused",
          fmt::format(R"({}. The job goes on when Volcano accepts a PodGroup for queue "{}".)",
                      refusal.message, draft.spec.volcano_queue)};
}

}  // namespace

std::string UniqueName(const api::Job& job) {
  // With a dash and any number after it, it still fits a label's 63 characters.
  return fmt::format("{:.42}-{:.8}", job.name, api::Digest(job.uid));
}

std::optional<Cause> EnsureNetworkPolicy(Draft& draft) {
  if (!draft.seen.settings->network_policy) return std::nullopt;
  const std::string name = UniqueName(draft.job);
  if (Exists(draft, Kind::kNetworkPolicy, name)) return std::nullopt;
  draft.plan.actions.emplace_back(NetworkPolicy(draft, name));
  if (const auto& refusal = draft.seen.companion_refusal) {
    return Cause{"NetworkPolicyRefused",
                 fmt::format("{}. No pod is created without it: allow it, or turn off the chart's "
                             "networkPolicy.enabled.",
                             refusal->message)};
  }
  return Cause{"Starting", fmt::format("Creating NetworkPolicy {}.", name)};
}

std::optional<Cause> EnsurePodGroup(Draft& draft, const Members& members) {
  if (draft.spec.volcano_queue.empty()) return std::nullopt;
  const std::string name = GroupName(draft);
  const bool placed =
      std::ranges::all_of(members.workers, [](const api::Pod* pod) { return pod && !pod->node.empty(); });
  if (placed || Exists(draft, Kind::kPodGroup, name)) return std::nullopt;
  draft.plan.actions.emplace_back(PodGroup(draft, name));
  if (const auto& refusal = draft.seen.companion_refusal) return ExplainPodGroupRefusal(draft, *refusal);
  return Cause{"Starting", fmt::format("Creating PodGroup {}.", name)};
}

void DeleteSpentPodGroups(Draft& draft) {
  for (const api::Companion& group : draft.seen.companions) {
    if (group.kind != Kind::kPodGroup || group.owner_uid != draft.job.uid || group.deleting) continue;
    if (!draft.status.finished() && group.name == GroupName(draft)) continue;
    // Without the group, Volcano would give away quota that these pods still use.
    const bool in_use = std::ranges::any_of(
        draft.seen.pods, [&](const auto& pod) { return pod->group == group.name && !pod->ended; });
    if (!in_use) draft.plan.actions.emplace_back(DeleteCompanion{group.kind, group.name, group.uid});
  }
}

}  // namespace tender::plan
