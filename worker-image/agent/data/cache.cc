#include "agent/data/cache.h"

#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "agent/data/listing.h"
#include "base/error.h"

namespace tender::agent {
namespace {

namespace fs = std::filesystem;

Fd OpenFolder(const std::string& dir) {
  return Fd(open(dir.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

// 0 if there is no such file.
int64_t ModifiedAt(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 ? ModifiedNanoseconds(status) : 0;
}

std::string PinPath(const std::string& entry_dir, const std::string& pod_uid) {
  return entry_dir + kPinsDir + "/" + pod_uid;
}

bool IsPinned(const std::string& entry_dir) {
  const int64_t oldest = NowNanoseconds() - std::chrono::nanoseconds(kPinLife).count();
  return std::ranges::any_of(NamesIn(entry_dir + kPinsDir), [&](const std::string& pod_uid) {
    return ModifiedAt(PinPath(entry_dir, pod_uid)) > oldest;
  });
}

// A worker renews the pins' folder, and staging writes the record. The time of the
// entry's own folder will not do: an eviction renews it, and others would then choose a second victim.
int64_t LastUse(const std::string& entry_dir) {
  return std::max({ModifiedAt(entry_dir + kPinsDir), ModifiedAt(entry_dir + kCompleteFile),
                   ModifiedAt(entry_dir + kPartialFile)});
}

// An exclusive holder is an eviction or another scan, and neither is a user. The second exclusive try covers
// a scan that ended between the first two.
bool IsHeld(const Fd& entry) {
  return !TryLock(entry, LOCK_EX) && TryLock(entry, LOCK_SH) && !TryLock(entry, LOCK_EX);
}

// An eviction may have removed the folder between its opening and its locking.
bool IsStillAt(const Fd& fd, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(fd.Get(), &opened) == 0 && lstat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

std::optional<CachedEntry> Scan(const std::string& namespace_dir, const std::string& name) {
  CachedEntry entry{.dir = namespace_dir + "/" + name};
  struct stat status {};
  if (lstat(entry.dir.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return std::nullopt;
  entry.ours = status.st_uid == geteuid();
  const bool held = IsHeld(OpenFolder(entry.dir));

  // In the order that a finishing writer's rename cannot slip through.
  const auto partial = ReadEntryRecord(entry.dir + kPartialFile);
  const auto complete = ReadEntryRecord(entry.dir + kCompleteFile);
  entry.complete = complete.has_value();
  entry.record = complete.value_or(partial.value_or(EntryRecord{}));
  if (!held) entry.record.promised_bytes = entry.record.promised_inodes = 0;
  if (!entry.record.donor.empty()) entry.donor_dir = namespace_dir + "/" + entry.record.donor;
  if (!held && !IsPinned(entry.dir)) entry.idle_since_ns = LastUse(entry.dir);
  return entry;
}

}  // namespace

int64_t NowNanoseconds() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

bool IsEntryName(std::string_view name) {
  constexpr size_t kHashLength = 16;
  const auto take = [&name](std::string_view alphabet) {
    const size_t count = std::min(name.find_first_not_of(alphabet), name.size());
    name.remove_prefix(count);
    return count;
  };
  const auto hash = [&] { return take("0123456789abcdef") == kHashLength; };
  const auto number = [&] { return take("0123456789") > 0; };
  if (!hash() || take("-") != 1 || !hash()) return false;
  return name.empty() ||
         (take("-") == 1 && number() && take("o") == 1 && take("f") == 1 && number() && name.empty());
}

std::vector<std::string> NamesIn(const std::string& dir) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator item(dir, error); !error && item != fs::end(item); item.increment(error)) {
    names.push_back(item->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::vector<CachedEntry> ScanEntries(const std::string& namespace_dir) {
  std::vector<CachedEntry> entries;
  for (const std::string& name : NamesIn(namespace_dir)) {
    if (!IsEntryName(name)) continue;
    if (auto entry = Scan(namespace_dir, name)) entries.push_back(std::move(*entry));
  }
  return entries;
}

Disk MeasureDisk(const std::string& dir) {
  struct statvfs status {};
  Check(statvfs(dir.c_str(), &status), "measure the disk of", dir);
  // The kubelet judges disk pressure by the same figures.
  return {static_cast<int64_t>(status.f_blocks * status.f_frsize),
          static_cast<int64_t>(status.f_bavail * status.f_frsize), static_cast<int64_t>(status.f_files),
          static_cast<int64_t>(status.f_favail)};
}

bool TryLock(const Fd& fd, int mode) { return flock(fd.Get(), mode | LOCK_NB) == 0; }

Fd HoldEntry(const std::string& entry_dir) {
  while (true) {
    if (mkdir(entry_dir.c_str(), 0755) != 0 && errno != EEXIST) ThrowErrno("create", entry_dir);
    Fd entry = OpenFolder(entry_dir);
    if (!entry && errno == ENOENT) continue;
    if (!entry) ThrowErrno("open", entry_dir);
    Check(flock(entry.Get(), LOCK_SH), "lock", entry_dir);
    if (!IsStillAt(entry, entry_dir)) continue;
    // The worker removes its own pin, and may be any user.
    fs::create_directory(entry_dir + kPinsDir);
    fchmod(OpenFolder(entry_dir + kPinsDir).Get(), 0777);
    return entry;
  }
}

void Pin(const std::string& entry_dir, const std::string& pod_uid) {
  const std::string path = PinPath(entry_dir, pod_uid);
  Check(futimens(Open(path, O_WRONLY | O_CREAT, 0644).Get(), nullptr), "renew", path);
}

void Unpin(const std::string& entry_dir, const std::string& pod_uid) {
  unlink(PinPath(entry_dir, pod_uid).c_str());
}

void NoteUse(const std::string& entry_dir) {
  utimensat(AT_FDCWD, (entry_dir + kPinsDir).c_str(), nullptr, 0);
}

void RenewPins(const std::string& namespace_dir, const std::string& pod_uid) {
  for (const std::string& name : NamesIn(namespace_dir)) {
    utimensat(AT_FDCWD, PinPath(fs::path(namespace_dir) / name, pod_uid).c_str(), nullptr, 0);
  }
}

void RemovePins(const std::string& namespace_dir, const std::string& pod_uid) {
  for (const std::string& name : NamesIn(namespace_dir)) Unpin(fs::path(namespace_dir) / name, pod_uid);
}

bool Evict(const std::string& entry_dir) {
  const Fd entry = OpenFolder(entry_dir);
  if (!entry || !TryLock(entry, LOCK_EX) || !IsStillAt(entry, entry_dir) || IsPinned(entry_dir)) return false;
  // No claim may outlast what it vouches for: first the marker goes, then the journals, then the files.
  if (rename((entry_dir + kCompleteFile).c_str(), (entry_dir + kPartialFile).c_str()) == 0) {
    Check(fsync(entry.Get()), "evict", entry_dir);
  } else if (errno != ENOENT) {
    Check(unlink((entry_dir + kCompleteFile).c_str()), "evict",
          entry_dir);  // A full disk may refuse a new name.
  }
  fs::remove_all(entry_dir + kPiecesDir);
  fs::remove_all(entry_dir + kDataDir);
  fs::remove_all(entry_dir);
  return true;
}

}  // namespace tender::agent
