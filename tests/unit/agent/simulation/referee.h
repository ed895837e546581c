// Knows what really happened, and throws std::logic_error when the agents break a rule of recovery.
#pragma once

#include <list>
#include <vector>

#include "tests/unit/agent/simulation/model.h"

namespace tender::agent::simulation {

class Referee {
 public:
  Referee(const std::list<Pod>& pods, int workers) : pods_(pods), workers_(workers) {}

  // Call for each order that a coordinator issues.
  void OnOrder(const Pod& coordinator, const Order& order, Time now);
  // Returns the attempt that the ranks belong to.
  std::shared_ptr<Truth> OnStart(const Pod& pod, const StartRanks& start);
  void OnKill(const Ranks& ranks, bool fenced, Time now) const;
  void OnFault(const Pod& pod);

  int Attempts() const { return static_cast<int>(attempts_.size()); }

 private:
  std::shared_ptr<Truth> LatestOf(const std::string& coordinator_uid) const;
  void CheckLedger(const Pod& coordinator, const protocol::Report& report) const;
  void CheckLaunch(const Pod& coordinator, const protocol::Report& report) const;

  const std::list<Pod>& pods_;
  int workers_;
  std::vector<std::shared_ptr<Truth>> attempts_;
};

}  // namespace tender::agent::simulation
