#include "agent/data/eviction.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <string_view>

namespace tender::agent {
namespace {

int64_t HeldBytes(std::span<const CachedEntry> entries) {
  const std::vector<int64_t> charges = Charges(entries);
  return std::reduce(charges.begin(), charges.end());
}

}  // namespace

std::vector<int64_t> Charges(std::span<const CachedEntry> entries) {
  std::map<std::string_view, int64_t> created;
  for (const CachedEntry& entry : entries) created[entry.dir] = entry.record.created_ns;
  std::vector<int64_t> charges;
  for (const CachedEntry& entry : entries) {
    const auto donor = entry.donor_dir.empty() ? created.end() : created.find(entry.donor_dir);
    // A donor that was evicted and staged again is another entry, and may name this one as its own donor.
    const bool shares = donor != created.end() && donor->second < entry.record.created_ns;
    charges.push_back(entry.record.held_bytes - (shares ? entry.record.shared_bytes : 0));
  }
  return charges;
}

Eviction PlanEviction(std::vector<CachedEntry> entries, const Disk& disk, const CacheLimits& limits) {
  // The next victim comes last.
  std::ranges::stable_sort(entries, std::greater(),
                           [](const CachedEntry& entry) { return entry.idle_since_ns.value_or(INT64_MAX); });
  int64_t promised = 0;
  int64_t spare_inodes = disk.free_inodes - disk.total_inodes / 100 * limits.min_free_percent;
  for (const CachedEntry& entry : entries) {
    promised += entry.record.promised_bytes;
    spare_inodes -= entry.record.promised_inodes;
  }
  const int64_t free_if_empty = disk.free_bytes + HeldBytes(entries);
  const int64_t must_stay_free = disk.total_bytes / 100 * limits.min_free_percent;

  Eviction plan;
  while (true) {
    const int64_t used = HeldBytes(entries) + promised;
    plan.over_limit_bytes = limits.max_bytes > 0 ? std::max<int64_t>(0, used - limits.max_bytes) : 0;
    plan.under_free_bytes = std::max<int64_t>(0, must_stay_free - (free_if_empty - used));
    plan.under_free_inodes = disk.total_inodes > 0 ? std::max<int64_t>(0, -spare_inodes) : 0;
    if (plan.Suffices() || entries.empty() || !entries.back().idle_since_ns) return plan;
    spare_inodes += entries.back().record.inodes;  // Too many if some are shared: the next plan will tell.
    plan.victims.push_back(std::move(entries.back()));
    entries.pop_back();
  }
}

Budget BudgetFor(const std::string& namespace_dir, std::span<const CachedEntry> entries,
                 const CacheLimits& limits) {
  const std::vector<int64_t> charges = Charges(entries);
  Budget budget{limits};
  for (size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].dir.starts_with(namespace_dir + "/")) continue;
    budget.elsewhere.push_back(
        {charges[i], entries[i].record.promised_bytes, entries[i].idle_since_ns, entries[i].record.inodes});
  }
  return budget;
}

}  // namespace tender::agent
