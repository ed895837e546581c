// Reads the kernel on a thread of its own, since /proc can block on a process that is short of memory.
#pragma once

#include <mutex>
#include <thread>
#include <vector>

#include "agent/evidence/slice.h"

namespace tender::agent {

// A slice lasts two seconds, or up to ten where there are so many threads that reading would otherwise take
// more than 0.4% of a core.
class Sampler {
 public:
  // `only_rank` is as for ThreadWatch.
  explicit Sampler(int only_rank);

  // Those finished since the last call.
  std::vector<Slice> TakeSlices();

 private:
  void Work(int only_rank, const std::stop_token& stop);

  std::mutex mutex_;
  std::vector<Slice> slices_;
  std::jthread thread_;
};

}  // namespace tender::agent
