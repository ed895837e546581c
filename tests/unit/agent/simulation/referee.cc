#include "tests/unit/agent/simulation/referee.h"

#include <algorithm>
#include <stdexcept>

namespace tender::agent::simulation {
namespace {

void Require(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(rule);
}

bool OverLimit(const protocol::Report& report, const protocol::Roster& roster) {
  return std::ssize(report.failed_attempts) + roster.pod_failures > roster.restart.limit;
}

bool InLedger(const protocol::Report& report, int attempt) {
  return std::ranges::count(report.failed_attempts, attempt) == 1;
}

}  // namespace

void Referee::OnOrder(const Pod& coordinator, const Order& order, Time now) {
  const protocol::Report& report = order.report;
  if (order.command != Command::kRun && order.command != Command::kFinish) return;
  CheckLedger(coordinator, report);
  if (report.state == protocol::JobState::kFailed) {
    Require(OverLimit(report, coordinator.roster), "a job fails only once its budget is spent");
  } else if (report.state == protocol::JobState::kSucceeded) {
    const std::shared_ptr<Truth> last = LatestOf(coordinator.uid);
    Require(last && last->clean_exits == workers_, "success is every rank exiting 0 unprompted");
  } else {
    CheckLaunch(coordinator, report);
    attempts_.push_back(std::make_shared<Truth>(Truth{coordinator.uid, report.attempt.value_or(-1)}));
    // A fault that struck just before is one that the coordinator has yet to hear of.
    for (const Pod& pod : pods_) {
      if (now < pod.troubled_until && std::ranges::count(coordinator.roster.members, pod.uid) > 0)
        OnFault(pod);
    }
  }
}

std::shared_ptr<Truth> Referee::OnStart(const Pod& pod, const StartRanks& start) {
  std::shared_ptr<Truth> truth = LatestOf(start.master_ip);
  Require(truth && truth->number == start.attempt, "an attempt has one number everywhere");
  Require(!pod.ranks, "a pod runs one attempt at a time");
  for (const Pod& other : pods_) {
    // A lone worker has no peer to miss. Only the checkpoint folder stops it, a moment later.
    const bool awaits_fence = workers_ == 1 && (pod.doomed || other.doomed);
    Require(!other.ranks || other.ranks->truth == truth || awaits_fence, "attempts never overlap");
  }
  return truth;
}

void Referee::OnKill(const Ranks& ranks, bool fenced, Time now) const {
  if (!ranks.draining || fenced) return;
  const auto due = [&](const Pod& pod) {
    return pod.sigterm_at && *pod.sigterm_at + kGrace <= now && *pod.sigterm_at + kGrace + kPeerTimeout > now;
  };
  Require(std::ranges::any_of(pods_, due),
          "ranks are killed at the deadline of a terminating pod, and no sooner");
}

void Referee::OnFault(const Pod& pod) {
  if (const auto truth = LatestOf(pod.roster.coordinator_uid)) truth->disturbed = true;
}

std::shared_ptr<Truth> Referee::LatestOf(const std::string& coordinator_uid) const {
  const auto found = std::find_if(attempts_.rbegin(), attempts_.rend(), [&](const auto& truth) {
    return truth->coordinator_uid == coordinator_uid;
  });
  return found == attempts_.rend() ? nullptr : *found;
}

void Referee::CheckLedger(const Pod& coordinator, const protocol::Report& report) const {
  for (const int counted : report.failed_attempts) {
    Require(std::ranges::any_of(
                attempts_, [&](const auto& truth) { return truth->number == counted && truth->at_fault; }),
            "a disruption never counts");
  }
  const std::shared_ptr<Truth> last = LatestOf(coordinator.uid);
  if (last && last->at_fault && !last->disturbed)
    Require(InLedger(report, last->number), "every failure counts, once");
}

void Referee::CheckLaunch(const Pod& coordinator, const protocol::Report& report) const {
  Require(!OverLimit(report, coordinator.roster), "no attempt starts once the budget is spent");
  Require(report.attempt >= coordinator.roster.next_attempt,
          "an attempt's number is above all that status knows");
  std::vector<int> known_failures = coordinator.roster.failed_attempts;
  for (const Pod& pod : pods_) {
    if (std::ranges::count(coordinator.roster.members, pod.uid) == 0) continue;
    Require(report.attempt > pod.heard.attempt, "an attempt's number is above all that its members know");
    known_failures.insert(known_failures.end(), pod.heard.failed_attempts.begin(),
                          pod.heard.failed_attempts.end());
  }
  for (const int failure : known_failures)
    Require(InLedger(report, failure), "the ledger outlives its coordinator");
}

}  // namespace tender::agent::simulation
