// What the operator needs to know of a dataset before it creates the workers.
#pragma once

#include <memory>

#include "agent/data/source.h"
#include "protocol/dataset.h"

namespace tender::agent {

// Both throw DatasetError.
std::unique_ptr<Source> OpenSource(const protocol::DatasetSource& source);
protocol::Measurement Measure(const protocol::DatasetTask& task);

}  // namespace tender::agent
