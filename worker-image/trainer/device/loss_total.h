#pragma once

#include <cstdint>

namespace tender::trainer {

// The sum of this rank's mean losses over some number of batches.
struct LossTotal {
  double sum = 0;
  int64_t batches = 0;
};

}  // namespace tender::trainer
