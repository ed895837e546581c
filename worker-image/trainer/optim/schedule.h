#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "trainer/config/config.h"

namespace tender::trainer {

// The rate for the step that follows `steps_done`: a straight rise to the full rate, which then stays or
// falls along half a cosine towards 0 at `total_steps`.
inline double LearningRate(const OptimizerConfig& config, int64_t steps_done, int64_t total_steps) {
  const auto done = static_cast<double>(steps_done);
  const auto warmup = static_cast<double>(config.warmup_steps);
  if (done < warmup) return config.learning_rate * ((done + 1) / warmup);
  if (!config.cosine) return config.learning_rate;
  const double progress = (done - warmup) / (static_cast<double>(total_steps) - warmup);
  return config.learning_rate * (0.5 * (1 + std::cos(std::numbers::pi * progress)));
}

}  // namespace tender::trainer
