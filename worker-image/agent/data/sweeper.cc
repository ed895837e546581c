#include "agent/data/sweeper.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "agent/data/cache.h"
#include "agent/data/progress.h"
#include "agent/data/ticker.h"
#include "agent/sys/log.h"
#include "base/error.h"
#include "protocol/node_cache.h"

namespace tender::agent {
namespace {

// Like /tmp: any user may add an entry, and none may remove another's.
constexpr mode_t kSharedMode = 01777;
constexpr std::chrono::hours kPartialLife(24);

bool IsNamespaceName(std::string_view name) {
  return name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

// Any other folder is somebody's own, on a disk that the cache shares.
bool HoldsOnlyEntries(const std::string& dir) {
  return std::ranges::all_of(NamesIn(dir), [](const std::string& name) {
    return IsEntryName(name) || name == protocol::kCompileCacheFolder ||
           ("/" + name).starts_with(kBudgetFile);
  });
}

std::vector<CachedEntry> ScanAll(const std::vector<std::string>& namespace_dirs) {
  std::vector<CachedEntry> entries;
  for (const std::string& dir : namespace_dirs)
    std::ranges::move(ScanEntries(dir), std::back_inserter(entries));
  return entries;
}

bool IsAbandoned(const CachedEntry& entry) {
  if (!entry.idle_since_ns) return false;
  if (entry.record.view) return true;
  return !entry.complete && std::chrono::nanoseconds(NowNanoseconds() - *entry.idle_since_ns) > kPartialLife;
}

}  // namespace

Sweeper::Sweeper(std::string root, const CacheLimits& limits) : root_(std::move(root)), limits_(limits) {
  std::filesystem::create_directories(root_);
  // The kubelet gives each namespace's folder this one's mode.
  Check(chmod(root_.c_str(), kSharedMode), "open to all users", root_);
}

void Sweeper::Sweep() {
  const std::vector<std::string> namespace_dirs = PrepareNamespaces();
  const std::vector<CachedEntry> entries = ScanAll(namespace_dirs);
  PublishBudgets(namespace_dirs, entries);  // First, because evicting can take minutes.
  const std::vector<CachedEntry> victims = ChooseVictims(entries);
  if (victims.empty()) return;
  {
    const std::jthread sign_of_life = Every(std::chrono::seconds(5), [&namespace_dirs] {
      for (const auto& dir : namespace_dirs) utimensat(AT_FDCWD, (dir + kBudgetFile).c_str(), nullptr, 0);
    });
    for (const CachedEntry& victim : victims) Remove(victim);
  }
  PublishBudgets(namespace_dirs, ScanAll(namespace_dirs));
}

void Sweeper::PublishBudgets(const std::vector<std::string>& namespace_dirs,
                             const std::vector<CachedEntry>& entries) {
  for (const std::string& dir : namespace_dirs) {
    try {
      const Budget budget = BudgetFor(dir, entries, limits_);
      if (ReadBudget(dir + kBudgetFile) != budget) WriteRecord(dir + kBudgetFile, budget);
    } catch (const std::system_error& error) {
      Complain(dir, error.what());
    }
  }
}

std::vector<std::string> Sweeper::PrepareNamespaces() {
  std::vector<std::string> dirs;
  for (const std::string& name : NamesIn(root_)) {
    const std::string dir = root_ + "/" + name;
    struct stat status {};
    if (!IsNamespaceName(name) || lstat(dir.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) continue;
    if (access((dir + kBudgetFile).c_str(), F_OK) != 0 && !HoldsOnlyEntries(dir)) continue;
    if ((status.st_mode & 07777) != kSharedMode && chmod(dir.c_str(), kSharedMode) != 0) {
      Complain(dir,
               fmt::format("cannot open {} to all users: {}", dir, std::generic_category().message(errno)));
    }
    const std::string compiled = dir + "/" + protocol::kCompileCacheFolder;
    if (const Fd folder(open(compiled.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)); folder)
      fchmod(folder.Get(), kSharedMode);
    dirs.push_back(dir);
  }
  return dirs;
}

std::vector<CachedEntry> Sweeper::ChooseVictims(const std::vector<CachedEntry>& entries) {
  const Eviction plan = PlanEviction(entries, MeasureDisk(root_), limits_);
  Complain(root_, plan.Suffices() ? ""
                  : plan.over_limit_bytes > 0
                      ? "the cache is over its limit, and all that is left is in use"
                      : "the disk is short of free space, and the cache has no more to give");
  std::vector<CachedEntry> victims = plan.victims;
  std::ranges::copy_if(entries, std::back_inserter(victims), IsAbandoned);
  return victims;
}

void Sweeper::Remove(const CachedEntry& victim) {
  try {
    if (Evict(victim.dir)) spdlog::info("evicted {} ({})", victim.dir, FormatSize(victim.record.held_bytes));
  } catch (const std::system_error& error) {
    Complain(victim.dir, error.what());
  }
}

void Sweeper::Complain(const std::string& subject, const std::string& complaint) {
  if (std::exchange(complaints_[subject], complaint) != complaint && !complaint.empty()) {
    spdlog::warn("{}", complaint);
  }
}

}  // namespace tender::agent
