// A worker's datasets, for as long as its program may read them.
#pragma once

#include <string>
#include <thread>
#include <vector>

#include "agent/data/failure.h"
#include "base/fd.h"
#include "protocol/worker_config.h"

namespace tender::agent {

class MountedDatasets {
 public:
  // Locks each staged entry against eviction, in place of the pod's pin, and verifies it. Then starts to read
  // the `warm` datasets into the page cache in the background. Throws DatasetError with kEntryLost if an
  // entry is not complete.
  MountedDatasets(const std::vector<protocol::MountedDataset>& datasets, const std::string& pod_uid);
  MountedDatasets(const MountedDatasets&) = delete;
  // Stops the reading and releases the entries.
  ~MountedDatasets();

 private:
  std::vector<Fd> held_;
  std::vector<std::string> entry_dirs_;
  std::jthread user_;
  std::jthread warmer_;
};

}  // namespace tender::agent
