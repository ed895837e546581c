#include "tests/unit/agent/simulation/operator.h"

#include <algorithm>

namespace tender::agent::simulation {

Operator::Operator(int workers, int restart_limit) : members_(workers) {
  roster_.restart = {.limit = restart_limit, .hang_timeout_seconds = kHangSeconds};
  roster_.members.resize(workers);
}

void Operator::Reconcile(std::list<Pod>& pods, Dice& dice, Time now) {
  if (const Pod* first = members_[0]; first != nullptr && !first->ended && now >= first->cut_until) {
    if (first->coordinator) Read(first->coordinator->CurrentOrder().report);
  }
  const int workers = static_cast<int>(members_.size());
  bool changed = dice.OneIn(100);  // As when the user edits spec.restart.
  for (int worker = 0; worker < workers; ++worker) {
    if (members_[worker] != nullptr && !IsLost(*members_[worker], now)) continue;
    members_[worker] = &pods.emplace_back("pod-" + std::to_string(pods.size()), worker, workers);
    members_[worker]->up_at = now + dice.UpTo(Millis(4000));
    roster_.members[worker] = members_[worker]->uid;
    changed = true;
  }
  if (!changed || verdict_) return;
  ++roster_.number;
  roster_.coordinator_ip = roster_.coordinator_uid = roster_.members[0];
  for (Pod* pod : members_)
    pod->rosters.Send(roster_, now + dice.UpTo(Millis(dice.OneIn(10) ? 15'000 : 500)));
}

void Operator::Read(const protocol::Report& report) {
  roster_.next_attempt = std::max(roster_.next_attempt, report.attempt.value_or(-1) + 1);
  for (const int attempt : report.failed_attempts) {
    if (std::ranges::count(roster_.failed_attempts, attempt) == 0) roster_.failed_attempts.push_back(attempt);
  }
  if (report.state == protocol::JobState::kSucceeded || report.state == protocol::JobState::kFailed)
    verdict_ = report;
}

bool Operator::IsLost(Pod& pod, Time now) {
  if (now < pod.cut_until) {
    if (now - pod.cut_at < kNodeLoss) return false;
    pod.doomed = true;
    return true;
  }
  if (pod.last_words) Read(*pod.last_words);
  if (pod.out_of_memory) ++roster_.pod_failures;
  return pod.ended;
}

}  // namespace tender::agent::simulation
