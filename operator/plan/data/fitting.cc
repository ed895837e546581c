#include "operator/plan/data/fitting.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "operator/plan/data/sizing.h"
#include "protocol/reasons.h"

namespace tender::plan {
namespace {

constexpr std::chrono::seconds kPatience{5};
constexpr int kRestSeconds = 300;
// What each step leaves of a request. Most nodes lack only a little.
constexpr std::array kPercents{90, 80, 70, 50};
constexpr int kStepsToHalf = 3;

bool IsMakingRoom(const View& view, Timer& timer) {
  return std::ranges::any_of(view.members.retired, [&](const api::Pod* pod) {
    return !pod->node.empty() && !pod->ended &&
           (!pod->delete_by || !timer.Reached(*pod->delete_by + kKillAllowance));
  });
}

// In a queue they keep their group, and so their place.
api::Pool WithNewPods(const View& view, WallTime now) {
  api::Pool pool = view.pool();
  if (view.members.Placed() == 0 && view.spec().queue.name.empty()) {
    ReplaceAll(pool);
    return pool;
  }
  for (const api::Pod* pod : view.members.workers) {
    if (!pod || !pod->node.empty()) continue;
    const api::Replacement* before = ReplacementOf(view.pool(), *pod->worker);
    Replace(pool, *pod->worker, before ? before->avoid_node : "", now);
  }
  pool.replaced_at = view.pool().replaced_at;  // Or the job could hold its other nodes for ever.
  return pool;
}

}  // namespace

api::Shortage FindShortage(const View& view, Timer& timer) {
  api::Shortage all;
  for (const api::Pod* pod : view.members.workers) {
    if (!pod || pod->unschedulable.empty() || pod->nominated) continue;
    const api::Shortage& own = pod->shortage;
    if (own == api::Shortage() || !timer.Reached(pod->created_at + kPatience)) continue;
    all = {all.memory || own.memory, all.cpu || own.cpu, all.scratch || own.scratch,
           all.devices || own.devices};
  }
  return all == api::Shortage() || IsMakingRoom(view, timer) ? api::Shortage() : all;
}

std::optional<Refit> FitToNodes(const View& view, const api::Shortage& shortage, Timer& timer) {
  const api::Fitting& fitting = view.status.ledger.fitting;
  if (shortage == api::Shortage()) return std::nullopt;
  if (!fitting.restored_at.empty() && !timer.Elapsed(fitting.restored_at, kRestSeconds)) return std::nullopt;
  const int percent = kPercents[std::clamp<int>(fitting.steps, 0, kPercents.size() - 1)];
  api::MemoryStatus memory = Lowered(view.seen, view.status, shortage, percent);
  // Volcano names only the first thing that a node lacks, and claims are tried only where all else fits. So
  // with either it shows late that the GPUs are busy, and the job should have its whole share when they are
  // free.
  const bool may_be_busy = shortage.devices && (view.spec().gpus_by_claim ||
                                                view.spec().queue.scheduler == protocol::kVolcanoScheduler);
  const bool lowers = memory != *view.status.memory;
  if (may_be_busy && fitting.steps > 0 && (!lowers || fitting.steps >= kStepsToHalf)) {
    return Refit{
        SizeWorker(view.seen, view.status.datasets),
        {.restored_at = FormatTime(timer.now())},
        WithNewPods(view, timer.now()),
        Note({reason::kSized, "Smaller requests did not help, so the workers wait for their full share."})};
  }
  if (!lowers) return std::nullopt;
  Event event =
      Note({reason::kSized,
            fmt::format("No node has room for a worker, so it now requests {} of memory and {} CPUs.",
                        memory.request, memory.cpu_request)});
  return Refit{std::move(memory), {fitting.steps + 1}, WithNewPods(view, timer.now()), std::move(event)};
}

}  // namespace tender::plan
