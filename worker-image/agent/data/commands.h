// The subcommands that deal with datasets. Each returns the program's exit code, and may be killed at any
// time.
#pragma once

#include <string>

#include "agent/data/records.h"

namespace tender::agent {

// Both take a DatasetTask from the environment, and leave a DatasetResult as their termination message.
int MeasureMain();
int StageMain();

// Sweeps each second until it is terminated, or only `once`.
int SweepMain(const std::string& root, const CacheLimits& limits, bool once);

}  // namespace tender::agent
