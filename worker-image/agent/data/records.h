// The layout of the cache, and the records kept in it. docs/data.md describes both.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/node_cache.h"

namespace tender::agent {

// Goes into every entry's name, so that releases with different layouts never share an entry.
inline constexpr int kCacheFormat = 1;

// In an entry's folder.
inline constexpr char kDataDir[] = "/data";
using protocol::kPinsDir;
inline constexpr char kCompleteFile[] = "/complete";  // An EntryRecord: the marker.
inline constexpr char kPartialFile[] = "/partial";    // An EntryRecord, until then.
inline constexpr char kPiecesDir[] = "/pieces";       // Which pieces of large files have arrived.
inline constexpr char kVersionsFile[] = "/versions";  // Which version of each source file it holds.
inline constexpr char kManifestFile[] = "/manifest";
inline constexpr char kChecksumsFile[] = "/checksums";
inline constexpr char kChunksFile[] = "/chunks";  // What peers are told: Board::Text().
inline constexpr char kWriterLockFile[] = "/writer";
// In a namespace's folder.
inline constexpr char kBudgetFile[] = "/budget";

struct EntryRecord {
  static constexpr int kVersion = 1;

  int64_t bytes = 0;            // Of all its files.
  int64_t staged_bytes = 0;     // Of those that are there.
  int64_t held_bytes = 0;       // The disk space that it takes now.
  int64_t promised_bytes = 0;   // The further space that its writer was granted.
  std::string donor;            // An older entry of the namespace, with which it shares files...
  int64_t shared_bytes = 0;     // ...that take this much of `held_bytes`.
  int64_t inodes = 0;           // Files and folders that it has now...
  int64_t promised_inodes = 0;  // ...and that its writer will add.
  int64_t created_ns = 0;
  std::string boot_id;  // A partial entry is not synced, so it can be trusted only until the node restarts.
  bool view = false;    // One pod's writable copy.
};

struct CacheLimits {
  int64_t max_bytes = 0;      // 0 for no limit but the next.
  int min_free_percent = 20;  // Above the kubelet's thresholds, also on a node that has no sweeper.

  bool operator==(const CacheLimits&) const = default;
};

// All that one namespace learns about an entry of another.
struct ForeignEntry {
  int64_t held_bytes = 0;
  int64_t promised_bytes = 0;
  std::optional<int64_t> idle_since_ns;  // Unset while it is in use.
  int64_t inodes = 0;

  bool operator==(const ForeignEntry&) const = default;
};

// What the sweeper tells staging, which sees only its own namespace's folder.
struct Budget {
  static constexpr int kVersion = 1;

  CacheLimits limits;
  std::vector<ForeignEntry> elsewhere;

  bool operator==(const Budget&) const = default;
};

// Unset if the file is missing, unreadable, damaged or of another version.
std::optional<EntryRecord> ReadEntryRecord(const std::string& path);
std::optional<Budget> ReadBudget(const std::string& path);

// Readers see the old record or the new. None waits for the disk. All throw std::system_error.
void ReplaceRecord(const std::string& path, std::string_view bytes);
void WriteRecord(const std::string& path, const EntryRecord& record);
void WriteRecord(const std::string& path, const Budget& budget);

}  // namespace tender::agent
