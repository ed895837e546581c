// Finds disk space for an entry. Both functions throw DatasetError with kNoRoom when they cannot.
#pragma once

#include <cstdint>
#include <string>

#include "agent/data/records.h"
#include "protocol/dataset.h"

namespace tender::agent {

// On a new node, the kubelet creates the namespace's folder for root alone, and the sweeper then opens it up.
void AwaitWritableCache(const protocol::DatasetTask& task);

// Writes `record`, which asks for its `promised_bytes`, to the task's entry, and returns once they fit within
// the cache's limits. Evicts the longest idle entries, leaving those of other users and namespaces to the
// sweeper. Evicts nothing if that would not be enough. The caller holds the entry and its writer lock.
void Reserve(const protocol::DatasetTask& task, const EntryRecord& record);

}  // namespace tender::agent
