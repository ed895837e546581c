// The operator as agents see it: it replaces lost pods, issues rosters, and reads reports.
#pragma once

#include <list>
#include <vector>

#include "tests/unit/agent/simulation/model.h"

namespace tender::agent::simulation {

class Operator {
 public:
  Operator(int workers, int restart_limit);

  void Reconcile(std::list<Pod>& pods, Dice& dice, Time now);
  // The report that ended the job.
  const std::optional<protocol::Report>& Verdict() const { return verdict_; }

 private:
  void Read(const protocol::Report& report);
  bool IsLost(Pod& pod, Time now);

  std::vector<Pod*> members_;
  protocol::Roster roster_;
  std::optional<protocol::Report> verdict_;
};

}  // namespace tender::agent::simulation
