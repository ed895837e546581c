#include <gtest/gtest.h>

#include "agent/checkpoint/damage.h"
#include "agent/checkpoint/folder.h"
#include "agent/checkpoint/listing.h"
#include "tests/unit/agent/temp_dir.h"

namespace tender::agent {
namespace {

using Names = std::vector<std::string>;

Names Listed(const TempDir& dir, const std::string& pattern) {
  Names names = ListCheckpoints(dir.Path(), pattern);
  for (std::string& name : names) name.erase(0, dir.Path().size() + 1);
  return names;
}

TEST(Listing, NumbersCompareByValueHoweverLong) {
  const Names ascending = {
      "e1", "e1-s9", "e1-s10", "e002", "e2", "e10", "e99999999999999999999", "e100000000000000000000", "f"};
  for (size_t i = 0; i < ascending.size(); ++i) {
    for (size_t j = 0; j < ascending.size(); ++j)
      EXPECT_EQ(NaturalLess(ascending[i], ascending[j]), i < j) << i << j;
  }
}

TEST(Listing, APatternMayCrossFoldersAndMatchThem) {
  const TempDir dir;
  for (const char* name : {"v9/c/5/w", "v10/c/1/w", "v11", "v12/other"}) dir.Write(name, "x");
  EXPECT_EQ(Listed(dir, "./v*/c/*/"), (Names{"v10/c/1", "v9/c/5"}));
}

TEST(Listing, ALaterVersionOfANameIsNewer) {
  const TempDir dir;
  for (const char* name : {"last.ckpt", "last-v1.ckpt", "step.9", "step.10"}) dir.Write(name, "x");
  EXPECT_EQ(Listed(dir, "last*"), (Names{"last-v1.ckpt", "last.ckpt"}));
  EXPECT_EQ(Listed(dir, "step*"), (Names{"step.10", "step.9"}));
}

TEST(Listing, HiddenFilesAndSavesInProgressAreNoCheckpoints) {
  const TempDir dir;
  for (const char* name : {"a1", "a2.tmp", ".tender-owner.json", "lost+found/x"}) dir.Write(name, "x");
  EXPECT_EQ(Listed(dir, "*"), Names{"a1"});
}

void ExpectOnlyTheWholeToPass(const std::string& name, const std::string& whole) {
  const TempDir dir;
  for (size_t length = 0; length <= whole.size(); ++length) {
    dir.Write(name, whole.substr(0, length));
    EXPECT_EQ(FindDamage(dir / name).has_value(), length < whole.size()) << length;
  }
}

TEST(Damage, AZipArchiveCutAnywhereIsTorn) {
  const std::string end = "PK\5\6" + std::string(16, '\0') + std::string("\2\0hi", 4);
  ExpectOnlyTheWholeToPass("model.pt", "PK\3\4 weights PK\5\6 that happen to look like the end " + end);
}

TEST(Damage, SafetensorsCutAnywhereAreTorn) {
  const std::string header = R"({"b":{"data_offsets":[4, 12]},"a":{"data_offsets":[0,4]}})";
  const std::string length = static_cast<char>(header.size()) + std::string(7, '\0');
  ExpectOnlyTheWholeToPass("model.safetensors", length + header + std::string(12, 'w'));
}

TEST(Damage, AFolderIsJudgedByItsMarkersAndItsTensorFiles) {
  const TempDir dir;
  dir.Write("marked/checkpoint-is-incomplete.txt", "");
  dir.Write("torn/sub/optimizer.pt", "PK\3\4...");
  dir.Write("shards/__0_0.distcp", "x");
  dir.Write("whole/__0_0.distcp", "x");
  dir.Write("whole/.metadata", "x");
  dir.Write("whole/DONE", "");
  std::filesystem::create_directories(dir / "bare/sub");
  EXPECT_EQ(FindDamage(dir / "marked"), "is marked as incomplete");
  EXPECT_EQ(FindDamage(dir / "torn"), "holds sub/optimizer.pt, which is cut short");
  EXPECT_EQ(FindDamage(dir / "shards"), "lacks .metadata");
  EXPECT_EQ(FindDamage(dir / "bare"), "is empty");
  EXPECT_EQ(FindDamage(dir / "whole"), std::nullopt);
}

class FolderTest : public testing::Test {
 protected:
  CheckpointFolder FolderOf(const std::string& job) const {
    return {{.dir = dir.Path(), .settings_hash = job, .pattern = "c*"}, job};
  }
  std::string Choice(bool failed_at_start) {
    return folder.Plan({1, failed_at_start}).checkpoint.resumed_from;
  }

  TempDir dir;
  CheckpointFolder folder = FolderOf("job");
};

TEST_F(FolderTest, IfTheProgramFailsFromEveryCheckpointTheNewestStands) {
  dir.Write("c1", "x");
  dir.Write("c2", "x");
  EXPECT_EQ(Choice(false), dir / "c2");
  for (const char* expected : {"c2", "c1", "c1", "c2"}) EXPECT_EQ(Choice(true), dir / expected);
}

TEST_F(FolderTest, ACheckpointThatIsWrittenAgainIsTrustedAgain) {
  dir.Write("c1", "x");
  dir.Write("c2", "x");
  for (const bool failed : {false, true, true}) Choice(failed);
  std::filesystem::last_write_time(dir / "c2",
                                   std::filesystem::last_write_time(dir / "c2") + std::chrono::seconds(1));
  EXPECT_EQ(Choice(false), dir / "c2");
}

TEST_F(FolderTest, AFolderWithOnlySomeFilesOfTheOneBeforeIsUnfinished) {
  for (const char* name : {"c1/model", "c1/optimizer", "c1/rng_0", "c1/rng_1", "c2/model"})
    dir.Write(name, "x");
  EXPECT_EQ(Choice(false), dir / "c1");
  for (const char* name : {"c2/optimizer", "c2/rng_0"}) dir.Write(name, "x");
  EXPECT_EQ(Choice(false), dir / "c2") << "fewer ranks save fewer files";
}

TEST_F(FolderTest, AFolderIsNotComparedWithADamagedOne) {
  for (const char* name : {"c1/model", "c1/checkpoint-is-incomplete.txt", "c2/model"}) dir.Write(name, "x");
  EXPECT_EQ(Choice(false), dir / "c2");
}

TEST_F(FolderTest, AnotherJobMayTakeOverAFolderWithoutCheckpoints) {
  folder.Plan({1});
  EXPECT_FALSE(FolderOf("other").Plan({1}).refusal);
}

TEST_F(FolderTest, ARecordThatCannotBeUnderstoodMatchesNoJob) {
  dir.Write("c1", "x");
  dir.Write(kOwnerFile, R"({"version": 99, "jobUID": "job"})");
  EXPECT_EQ(folder.Plan({1}).refusal.value_or(Cause{}).reason, "CheckpointMismatch");
}

TEST_F(FolderTest, OnlyANewerRosterFences) {
  FolderOf("job").Plan({5});
  EXPECT_TRUE(folder.Fences(4));
  EXPECT_FALSE(folder.Fences(5));
  EXPECT_TRUE(folder.Plan({4}).superseded);
}

}  // namespace
}  // namespace tender::agent
