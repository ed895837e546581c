// Arithmetic on steps and time.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tender::trainer {

// An epoch's last step takes whatever batches are left.
inline int64_t StepsFor(int64_t batches, int64_t accumulation_steps) {
  return (batches + accumulation_steps - 1) / accumulation_steps;
}

// Ranks meet to agree on stopping and saving. Meeting at every step would slow a small model, so they aim at
// ten times a second. The cap bounds the delay of a stop when steps suddenly turn slow.
inline int64_t StepsToNextMeeting(double seconds_per_step) {
  constexpr double kIntervalSeconds = 0.1;
  constexpr double kMostSteps = 16;
  return static_cast<int64_t>(
      std::clamp(kIntervalSeconds / std::max(seconds_per_step, 1e-9), 1.0, kMostSteps));
}

}  // namespace tender::trainer
