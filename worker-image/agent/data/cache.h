// The entries in one namespace's folder of the cache, as other processes may be using them.
//
// Whoever fills, reads or links from an entry holds a shared flock on its folder, and whoever removes it an
// exclusive one. A pin bridges the time between a pod's staging and the start of its worker.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "agent/data/eviction.h"
#include "base/fd.h"

namespace tender::agent {

// Long enough for the largest image pull. Only the pin of a pod that never started lasts this long.
inline constexpr std::chrono::hours kPinLife(1);

int64_t NowNanoseconds();

// Nothing with another kind of name is ever removed, in case the cache was pointed at a folder in other use.
bool IsEntryName(std::string_view name);

// The names in a folder, sorted. None if it cannot be read.
std::vector<std::string> NamesIn(const std::string& dir);

std::vector<CachedEntry> ScanEntries(const std::string& namespace_dir);

Disk MeasureDisk(const std::string& dir);

// False if another process holds a conflicting lock. `mode` is LOCK_SH or LOCK_EX.
bool TryLock(const Fd& fd, int mode);

// Creates the entry's folder if it is missing, and keeps it from eviction while the result lives. Waits for
// an eviction that has begun.
Fd HoldEntry(const std::string& entry_dir);

void Pin(const std::string& entry_dir, const std::string& pod_uid);
void Unpin(const std::string& entry_dir, const std::string& pod_uid);
// Puts the entry last in the order of eviction.
void NoteUse(const std::string& entry_dir);
// Restarts the life of the pod's pins, for as long as it stages further datasets.
void RenewPins(const std::string& namespace_dir, const std::string& pod_uid);
void RemovePins(const std::string& namespace_dir, const std::string& pod_uid);

// False if the entry is in use or gone. If killed, it leaves a valid partial entry.
bool Evict(const std::string& entry_dir);

}  // namespace tender::agent
