// Which entries of a node's cache must go. Pure, and shared by staging and the sweeper so that they agree.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/data/records.h"

namespace tender::agent {

struct CachedEntry {
  std::string dir;                       // Empty for an entry of a namespace that cannot be seen from here.
  std::string donor_dir;                 // Where `record.donor` would be.
  EntryRecord record;                    // It promises nothing unless its writer is alive.
  std::optional<int64_t> idle_since_ns;  // Unset while it is locked or pinned.
  bool complete = false;
  bool ours = false;  // This process's user owns it.
};

struct Disk {
  int64_t total_bytes = 0;
  int64_t free_bytes = 0;
  int64_t total_inodes = 0;  // 0 where the file system makes them as needed.
  int64_t free_inodes = 0;
};

// What each entry adds to the disk's use: files shared with a donor that is still there count once. It errs
// on the high side when several entries shared files with one that is gone.
std::vector<int64_t> Charges(std::span<const CachedEntry> entries);

struct Eviction {
  std::vector<CachedEntry> victims;  // The longest idle first.
  // What is still lacking after all of them have gone, with every promise kept.
  int64_t over_limit_bytes = 0;
  int64_t under_free_bytes = 0;
  int64_t under_free_inodes = 0;

  bool Suffices() const { return over_limit_bytes == 0 && under_free_bytes == 0 && under_free_inodes == 0; }
};

Eviction PlanEviction(std::vector<CachedEntry> entries, const Disk& disk, const CacheLimits& limits);

// What the namespace with the folder `namespace_dir` is told about the others.
Budget BudgetFor(const std::string& namespace_dir, std::span<const CachedEntry> entries,
                 const CacheLimits& limits);

}  // namespace tender::agent
