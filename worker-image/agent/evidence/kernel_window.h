// Adds up the latest slices of one attempt, leaving out those in which the job was not stepping. Pure.
#pragma once

#include <deque>
#include <optional>

#include "agent/evidence/slice.h"

namespace tender::agent {

class KernelWindow {
 public:
  explicit KernelWindow(Time start) : start_(start) {}

  void Add(Slice slice);
  // The job's step, as often as it is heard. The first one drops what was measured during start-up.
  void OnStep(int64_t step, Time now);

  // Twenty seconds, without the latest pause: an evaluation or a save waits for disks in a healthy job too.
  // Only that one is left out, and only for two minutes, because a starved job also looks paused.
  protocol::WorkerEvidence Summary(Time now) const;

 private:
  struct Pause {
    Time from;
    Time to;
  };

  bool IsPause(Clock::duration gap) const;

  Time start_;
  std::deque<Slice> slices_;
  std::optional<int64_t> step_;
  Time step_at_;
  std::deque<Clock::duration> gaps_;
  std::optional<Pause> pause_;
};

}  // namespace tender::agent
