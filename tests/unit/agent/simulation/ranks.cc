#include "tests/unit/agent/simulation/model.h"

namespace tender::agent::simulation {
namespace {

void Die(Pod& pod, Ranks& ranks, bool lost_peer) {
  ranks.alive = false;
  ranks.truth->broken = true;
  ranks.truth->at_fault |= !lost_peer;
  pod.member.OnCasualty(
      {.failure = {.worker = pod.worker, .rank = pod.worker, .exit_code = 1, .reason = "Error"},
       .lost_peer = lost_peer});
}

void Work(Pod& pod, Ranks& ranks, Dice& dice, Time now) {
  if (ranks.truth->broken) {
    if (dice.OneIn(4)) Die(pod, ranks, true);
  } else if (now < ranks.fate_at) {
    ranks.progress_at = now;
  } else if (ranks.fate == Ranks::Fate::kCrash) {
    Die(pod, ranks, false);
  } else if (ranks.fate == Ranks::Fate::kHang) {
    ranks.truth->at_fault = true;
  } else {
    ranks.alive = false;
    ranks.exited_zero_at = now;
    ++ranks.truth->clean_exits;
    pod.member.OnAllRanksExitedZero();
  }
}

}  // namespace

void AdvanceRanks(Pod& pod, Dice& dice, Time now) {
  if (!pod.ranks) return;
  Ranks& ranks = *pod.ranks;
  if (ranks.gone_at) {
    if (now < *ranks.gone_at) return;
    // Many programs save and then exit 0. Others die of the signal.
    if (ranks.draining && ranks.alive)
      dice.OneIn(2) ? pod.member.OnAllRanksExitedZero() : Die(pod, ranks, true);
    pod.ranks.reset();
    return pod.member.OnProcessesGone();
  }
  if (ranks.alive) Work(pod, ranks, dice, now);
  Vitals vitals{.progress_ms = MillisBetween(ranks.progress_at, now), .live_processes = ranks.alive ? 1 : 0};
  if (ranks.exited_zero_at) vitals.exit_ms = MillisBetween(*ranks.exited_zero_at, now);
  if (ranks.alive) vitals.suspect = {.rank = pod.worker, .silent_ms = vitals.progress_ms};
  pod.member.Observe(std::move(vitals), {});
}

}  // namespace tender::agent::simulation
