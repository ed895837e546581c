#include "agent/data/eviction.h"

#include <gtest/gtest.h>

#include "agent/data/cache.h"

namespace tender::agent {
namespace {

using Names = std::vector<std::string>;

constexpr Disk kVastDisk{1'000'000, 900'000};

CachedEntry Idle(const std::string& dir, int64_t bytes, int64_t since) {
  return {.dir = dir, .record = {.held_bytes = bytes, .created_ns = since}, .idle_since_ns = since};
}

CachedEntry Busy(const std::string& dir, int64_t bytes, int64_t promised = 0) {
  return {.dir = dir, .record = {.held_bytes = bytes, .promised_bytes = promised}};
}

CachedEntry Sharing(CachedEntry entry, const std::string& donor, int64_t bytes) {
  entry.donor_dir = donor;
  entry.record.shared_bytes = bytes;
  return entry;
}

Names Victims(const Eviction& plan) {
  Names names;
  for (const CachedEntry& victim : plan.victims) names.push_back(victim.dir);
  return names;
}

TEST(Eviction, TakesTheLongestIdleUntilTheRestFits) {
  const Eviction plan =
      PlanEviction({Idle("new", 10, 3), Idle("oldest", 10, 1), Idle("old", 10, 2)}, kVastDisk, {15, 0});
  EXPECT_EQ(Victims(plan), (Names{"oldest", "old"}));
  EXPECT_TRUE(plan.Suffices());
}

TEST(Eviction, ALimitOfZeroIsNone) {
  EXPECT_EQ(Victims(PlanEviction({Idle("a", 10, 1)}, kVastDisk, {0, 10})), Names{});
}

TEST(Eviction, SparesWhatIsInUseAndSaysWhatIsLacking) {
  const Eviction plan = PlanEviction({Busy("running", 30), Idle("idle", 10, 1)}, kVastDisk, {25, 0});
  EXPECT_EQ(Victims(plan), Names{"idle"});
  EXPECT_EQ(plan.over_limit_bytes, 5);
}

TEST(Eviction, CountsPromisesAgainstFreeSpace) {
  const Disk disk{1000, 200};
  EXPECT_EQ(Victims(PlanEviction({Busy("a", 0, 100), Idle("b", 50, 1)}, disk, {0, 10})), Names{});
  const Eviction plan = PlanEviction({Busy("a", 0, 170), Idle("b", 50, 1)}, disk, {0, 10});
  EXPECT_EQ(Victims(plan), Names{"b"});
  EXPECT_EQ(plan.under_free_bytes, 20);
}

TEST(Eviction, ADonorFreesOnlyWhatItDoesNotShare) {
  const std::vector entries = {Idle("v1", 100, 1), Idle("other", 50, 2),
                               Sharing(Idle("v2", 100, 3), "v1", 90)};
  EXPECT_EQ(Victims(PlanEviction(entries, kVastDisk, {160, 0})), Names{});
  EXPECT_EQ(Victims(PlanEviction(entries, kVastDisk, {140, 0})), (Names{"v1", "other"}));
}

TEST(Eviction, EntriesThatNameEachOtherAreNotBothFree) {
  const std::vector entries = {Sharing(Idle("a", 100, 2), "b", 90), Sharing(Idle("b", 100, 1), "a", 90)};
  EXPECT_EQ(Charges(entries), (std::vector<int64_t>{10, 100}));
}

TEST(Budget, ListsOnlyOtherNamespacesEvenOfASimilarName) {
  const std::vector entries = {Idle("/c/team/a", 1, 1), Idle("/c/team-b/a", 2, 7), Busy("/c/x/a", 3, 4)};
  EXPECT_EQ(BudgetFor("/c/team", entries, {}).elsewhere, (std::vector<ForeignEntry>{{2, 0, 7}, {3, 4, {}}}));
}

TEST(EntryName, IsTwoHashesAndPerhapsAShard) {
  const std::string whole = "0123456789abcdef-0123456789abcdef";
  EXPECT_TRUE(IsEntryName(whole));
  EXPECT_TRUE(IsEntryName(whole + "-2of16"));
  for (const std::string& name :
       Names{"", "2024-01", whole + "0", whole + "-2of", whole + ".bak", whole + "/.."}) {
    EXPECT_FALSE(IsEntryName(name)) << name;
  }
}

}  // namespace
}  // namespace tender::agent
