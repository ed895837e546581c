// Every agent's half of recovery: when to start, drain and kill this worker's ranks. Does no I/O and reads
// no clock. Tell it what happened, then call Step and perform the actions in order.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "agent/recovery/messages.h"
#include "agent/recovery/timing.h"
#include "protocol/roster.h"

namespace tender::agent {

// Replaces any earlier connection to the coordinator.
struct Dial {
  std::string ip;
};
struct HangUp {};
struct StartRanks {
  int attempt = 0;
  int64_t roster = 0;
  std::string master_ip;
  std::string resume_from;
  int restart_limit = 0;
};
struct TerminateRanks {};
struct KillRanks {
  std::string why;
};
// A MemberStatus is to be sent to the coordinator.
using MemberAction = std::variant<Dial, HangUp, MemberStatus, StartRanks, TerminateRanks, KillRanks>;

class Member {
 public:
  Member(std::string pod_uid, int worker, Millis grace);

  void OnRoster(const protocol::Roster& roster, Time now);
  void OnOrder(const Order& order, Time now);
  void OnLinkLost(Time now);
  void OnSigterm(Time now);
  // The checkpoint folder has passed to a newer roster or another job.
  void OnFenced();
  void OnCasualty(Casualty casualty);
  void OnAllRanksExitedZero();
  // Answers TerminateRanks or KillRanks.
  void OnProcessesGone();
  void Observe(Vitals vitals, WorkerProgress progress);

  std::vector<MemberAction> Step(Time now);

  Phase CurrentPhase() const { return status_.phase; }
  // Whether the agent has nothing left to do but exit with LastWords.
  bool MayExit(Time now) const;
  protocol::Report LastWords() const;

 private:
  bool HasRanks() const { return status_.phase == Phase::kRunning || status_.phase == Phase::kDone; }
  bool JobIsOver() const { return order_.command == Command::kFinish; }
  void Enter(Phase phase, std::optional<MemberAction> action = std::nullopt);
  void Start();
  void Drain(Time deadline);
  void Kill(std::string why);
  void TendLink(Time now, std::vector<MemberAction>& actions);
  MemberStatus StatusAt(Time now) const;

  Millis grace_;
  protocol::Roster roster_;
  Order order_;
  MemberStatus status_;
  std::vector<MemberAction> pending_;
  std::optional<Time> sigterm_at_;
  Time drain_deadline_;

  bool linked_ = false;
  bool changed_ = false;
  Time roster_at_;
  Time dial_at_;
  Time heard_at_;
  Time sent_at_;
};

}  // namespace tender::agent
