#include "agent/data/mounted.h"

#include <sys/file.h>

#include <algorithm>
#include <chrono>

#include "agent/data/cache.h"
#include "agent/data/records.h"
#include "agent/data/ticker.h"
#include "agent/data/warm.h"
#include "agent/sys/log.h"
#include "base/thread.h"
#include "base/units.h"

namespace tender::agent {
namespace {

// The lock comes first: a marker that is there under the lock stays there.
Fd LockAndVerify(const protocol::MountedDataset& dataset, const std::string& dir) {
  Fd entry(open(dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  while (entry && flock(entry.Get(), LOCK_SH) != 0) {
    if (errno != EINTR) entry = {};
  }
  if (entry && ReadEntryRecord(dir + kCompleteFile)) return entry;
  throw DatasetError(
      reason::kEntryLost,
      fmt::format("the staged copy of dataset \"{}\" is not complete: it was removed from the node's "
                  "cache before this worker started. A new pod will stage it again",
                  dataset.name));
}

void Warm(const protocol::MountedDataset& dataset, const std::stop_token& stop) {
  try {
    const auto start = std::chrono::steady_clock::now();
    const int64_t bytes = WarmPageCache(dataset.dir, stop);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    if (stop.stop_requested()) return;
    spdlog::info("dataset {}: read {} into memory in {:.1f} s", dataset.name, FormatSize(bytes),
                 took.count());
  } catch (const std::exception& error) {
    spdlog::warn("dataset {}: not read into memory in advance: {}", dataset.name, error.what());
  }
}

}  // namespace

MountedDatasets::MountedDatasets(const std::vector<protocol::MountedDataset>& datasets,
                                 const std::string& pod_uid) {
  for (const auto& dataset : datasets) {
    for (const std::string& dir : {dataset.entry_dir, dataset.view_dir}) {
      if (dir.empty()) continue;
      held_.push_back(LockAndVerify(dataset, dir));
      Unpin(dir, pod_uid);
      entry_dirs_.push_back(dir);
    }
  }
  if (!entry_dirs_.empty()) {
    // A worker that is killed cannot note its end.
    user_ = Every(std::chrono::minutes(1), [this] { std::ranges::for_each(entry_dirs_, NoteUse); });
  }
  if (std::ranges::none_of(datasets, &protocol::MountedDataset::warm)) return;
  warmer_ = StartThread([datasets](const std::stop_token& stop) {
    for (const auto& dataset : datasets) {
      if (dataset.warm) Warm(dataset, stop);
    }
  });
}

MountedDatasets::~MountedDatasets() { std::ranges::for_each(entry_dirs_, NoteUse); }

}  // namespace tender::agent
