// Sizes a worker's memory to its data, within its share of a node. docs/data.md explains the rules.
#pragma once

#include <vector>

#include "operator/plan/observed.h"

namespace tender::plan {

api::MemoryStatus SizeWorker(const Observed& seen, const std::vector<api::DatasetStatus>& datasets);

}  // namespace tender::plan
