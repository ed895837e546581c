// What the kernel says of a few seconds in a worker.
#pragma once

#include <vector>

#include "agent/recovery/timing.h"
#include "protocol/evidence.h"

namespace tender::agent {

struct Slice {
  Time from;
  Time to;
  protocol::KernelEvidence kernel;
  std::vector<protocol::RankEvidence> ranks;
};

}  // namespace tender::agent
