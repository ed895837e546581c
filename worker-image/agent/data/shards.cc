#include "agent/data/shards.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <functional>
#include <queue>
#include <tuple>
#include <utility>

namespace tender::agent {
namespace {

constexpr int64_t kTolerancePercent = 5;

// Empty files weigh something, so that they are spread too.
int64_t Weight(const SourceFile& file) { return file.bytes + 1; }

struct Placed {
  uint64_t folder;
  uint64_t position;
  size_t index;
};

// Lays the files on a line, with those of each folder evenly spaced along all of it in an order given by
// their hashes. Any stretch of the line is then a fair sample, and a new file moves its neighbours only
// slightly.
std::vector<Placed> Interleave(std::span<const SourceFile> files) {
  std::vector<Placed> line;
  line.reserve(files.size());
  for (size_t index = 0; index < files.size(); ++index) {
    const std::string_view path = files[index].path;
    line.push_back({Hash(path.substr(0, path.rfind('/') + 1)), Hash(path), index});
  }
  std::ranges::sort(line, {}, [](const Placed& p) { return std::tuple(p.folder, p.position, p.index); });
  for (auto first = line.begin(); first != line.end();) {
    const uint64_t folder = first->folder;
    const auto end = std::find_if(first, line.end(), [&](const Placed& p) { return p.folder != folder; });
    const auto count = static_cast<uint64_t>(end - first);
    for (uint64_t position = folder / count; first != end; ++first, position += UINT64_MAX / count) {
      first->position = position;
    }
  }
  std::ranges::sort(line, {}, [](const Placed& p) { return std::pair(p.position, p.index); });
  return line;
}

struct Division {
  std::vector<int> shard_of;
  int64_t heaviest = 0;
  int64_t lightest = 0;
};

Division CutIntoStretches(std::span<const SourceFile> files, const std::vector<Placed>& line, int shards,
                          int64_t share) {
  std::vector<int> shard_of(files.size());
  std::vector<int64_t> loads(shards);
  int64_t before = 0;
  for (const Placed& placed : line) {
    const int64_t weight = Weight(files[placed.index]);
    const auto shard = static_cast<int>((before + weight / 2) / share);
    shard_of[placed.index] = shard;
    loads[shard] += weight;
    before += weight;
  }
  return {std::move(shard_of), std::ranges::max(loads), std::ranges::min(loads)};
}

Division DealLargestFirst(std::span<const SourceFile> files, std::vector<Placed> line, int shards) {
  std::ranges::stable_sort(line, std::greater(), [&](const Placed& p) { return files[p.index].bytes; });
  using Load = std::pair<int64_t, int>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (int shard = 0; shard < shards; ++shard) loads.emplace(0, shard);
  Division division{.shard_of = std::vector<int>(files.size())};
  for (const Placed& placed : line) {
    auto [load, shard] = loads.top();
    loads.pop();
    load += Weight(files[placed.index]);
    loads.emplace(load, shard);
    division.shard_of[placed.index] = shard;
    division.heaviest = std::max(division.heaviest, load);
  }
  division.lightest = loads.top().first;
  return division;
}

std::vector<int> Divide(std::span<const SourceFile> files, int shards) {
  int64_t total = 0;
  for (const SourceFile& file : files) total += Weight(file);
  const int64_t share = (total + shards - 1) / shards;
  const int64_t tolerance = share * kTolerancePercent / 100;

  std::vector<Placed> line = Interleave(files);
  Division cut = CutIntoStretches(files, line, shards, share);
  const int64_t spread = cut.heaviest - cut.lightest;
  if (spread <= tolerance) return std::move(cut.shard_of);
  Division dealt = DealLargestFirst(files, std::move(line), shards);
  const bool deal = cut.lightest == 0 || spread > dealt.heaviest - dealt.lightest + tolerance;
  return std::move(deal ? dealt.shard_of : cut.shard_of);
}

// "a/0001" for "a/0001.jpg". A number is no extension, or "part.0001" and "part.0002" would be one sample.
std::string_view Stem(std::string_view path) {
  const size_t dot = path.find_last_of("./");
  const bool has_extension = dot != path.npos && path[dot] == '.' && dot + 1 < path.size() &&
                             std::isalpha(static_cast<unsigned char>(path[dot + 1])) != 0;
  return has_extension ? path.substr(0, dot) : path;
}

struct Groups {
  std::vector<SourceFile> groups;  // Each with its stem as its path, and its files' bytes.
  std::vector<int> group_of;
};

Groups GroupByStem(std::span<const SourceFile> files) {
  std::vector<std::pair<uint64_t, size_t>> order;
  order.reserve(files.size());
  for (size_t index = 0; index < files.size(); ++index)
    order.emplace_back(Hash(Stem(files[index].path)), index);
  std::ranges::sort(order);
  Groups result{.group_of = std::vector<int>(files.size())};
  result.groups.reserve(files.size());
  for (const auto& [hash, index] : order) {
    const std::string_view stem = Stem(files[index].path);
    if (result.groups.empty() || result.groups.back().path != stem) result.groups.push_back({stem});
    result.groups.back().bytes += files[index].bytes;
    result.group_of[index] = static_cast<int>(result.groups.size()) - 1;
  }
  return result;
}

}  // namespace

int64_t CountGroups(std::span<const SourceFile> files) { return std::ssize(GroupByStem(files).groups); }

std::vector<int> AssignShards(std::span<const SourceFile> files, int shards) {
  if (shards == 1 || files.empty()) return std::vector<int>(files.size());
  auto [groups, assignment] = GroupByStem(files);
  const std::vector<int> shard_of_group = Divide(groups, shards);
  for (int& group : assignment) group = shard_of_group[group];
  return std::move(assignment);
}

protocol::DatasetSize LargestShard(std::span<const SourceFile> files, int shards) {
  const std::vector<int> shard_of = AssignShards(files, shards);
  std::vector<protocol::DatasetSize> sizes(shards);
  for (size_t index = 0; index < files.size(); ++index) Count(files[index], sizes[shard_of[index]]);
  protocol::DatasetSize largest;
  for (const auto& size : sizes) {
    largest = {std::max(largest.bytes, size.bytes), std::max(largest.files, size.files),
               std::max(largest.paged_bytes, size.paged_bytes)};
  }
  return largest;
}

void KeepShard(Listing& listing, int shard, int shards) {
  const std::vector<int> shard_of = AssignShards(listing.files, shards);
  size_t kept = 0;
  for (size_t index = 0; index < shard_of.size(); ++index) {
    if (shard_of[index] == shard) listing.files[kept++] = listing.files[index];
  }
  listing.files.resize(kept);
}

}  // namespace tender::agent
