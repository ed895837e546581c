// Divides a dataset's files among workers. Pure: every worker computes the same division by itself.
#pragma once

#include <span>
#include <vector>

#include "agent/data/listing.h"

namespace tender::agent {

// Files of one folder whose names differ only in the extension, such as an image and its label, form a group
// that is never divided.
int64_t CountGroups(std::span<const SourceFile> files);

// The shard of each file. Shards are balanced by bytes, and each gets its proportion of every folder. When
// the dataset changes a little, few files change shard, so the workers' caches stay useful. Only where files
// are so few or uneven that this would leave one shard well above the rest does balance win over the other
// two aims. No shard is empty, given at least `shards` groups.
std::vector<int> AssignShards(std::span<const SourceFile> files, int shards);

// The highest of each figure over the shards.
protocol::DatasetSize LargestShard(std::span<const SourceFile> files, int shards);

// Drops the files of the other shards. All folders stay, so that classes numbered by folder agree everywhere.
void KeepShard(Listing& listing, int shard, int shards);

}  // namespace tender::agent
