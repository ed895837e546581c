#include "agent/data/mounted.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "agent/data/cache.h"
#include "agent/data/warm.h"
#include "tests/unit/agent/temp_dir.h"

namespace tender::agent {
namespace {

bool IsResident(const Fd& file, size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file.Get(), 0);
  std::vector<unsigned char> flags(bytes / getpagesize());
  Check(mincore(pages, bytes, flags.data()), "inspect pages");
  munmap(pages, bytes);
  return std::ranges::all_of(flags, [](unsigned char flag) { return (flag & 1) != 0; });
}

TEST(MountedDatasets, KeepsAnEntryFromEvictionForItsLife) {
  const TempDir cache;
  cache.Write("entry/data/a", "text");
  WriteRecord(cache / "entry/complete", EntryRecord{});
  {
    const MountedDatasets mounted({{.name = "train", .entry_dir = cache / "entry"}}, "pod");
    EXPECT_FALSE(Evict(cache / "entry"));
  }
  EXPECT_TRUE(Evict(cache / "entry"));
}

TEST(MountedDatasets, TakesOverFromItsOwnPinsAndNoOther) {
  const TempDir cache;
  for (const char* name : {"entry", "view"}) {
    HoldEntry(cache / name);
    WriteRecord(cache / name + kCompleteFile, EntryRecord{});
    Pin(cache / name, "pod");
    EXPECT_EQ(std::filesystem::status(cache / name + kPinsDir).permissions(), std::filesystem::perms::all);
  }
  Pin(cache / "entry", "other");
  {
    const MountedDatasets mounted({{.entry_dir = cache / "entry", .view_dir = cache / "view"}}, "pod");
    EXPECT_EQ(NamesIn(cache / "entry/pins"), std::vector<std::string>{"other"});
    EXPECT_FALSE(Evict(cache / "view"));
  }
  EXPECT_TRUE(Evict(cache / "view"));
  EXPECT_FALSE(Evict(cache / "entry"));
}

TEST(MountedDatasets, LeavesAnEntryIdleSinceItsEnd) {
  const TempDir cache;
  const std::string entry = cache / "0123456789abcdef-0123456789abcdef";
  HoldEntry(entry);
  WriteRecord(entry + kCompleteFile, EntryRecord{});
  {
    const MountedDatasets mounted({{.entry_dir = entry}}, "pod");
    const auto long_ago = std::filesystem::file_time_type::clock::now() - std::chrono::hours(9);
    for (const char* part : {kPinsDir, kCompleteFile})
      std::filesystem::last_write_time(entry + part, long_ago);
  }
  EXPECT_GT(ScanEntries(cache.Path()).at(0).idle_since_ns, NowNanoseconds() - 600'000'000'000);
}

TEST(MountedDatasets, RefusesAnEntryThatIsNotComplete) {
  const TempDir cache;
  cache.Write("partial/data/a", "text");
  WriteRecord(cache / "partial/partial", EntryRecord{});
  cache.Write("torn/complete", "{\"ver");
  cache.Write("newer/complete", "{\"version\":2}");
  for (const char* name : {"partial", "torn", "newer", "missing"}) {
    EXPECT_THROW(MountedDatasets({{.entry_dir = cache / name}}, "pod"), DatasetError) << name;
  }
}

TEST(MountedDatasets, ReadsAWarmDatasetIntoMemory) {
  constexpr size_t kBytes = 5 << 20;
  const TempDir source;
  source.Write("folder/a", std::string(kBytes, 'x'));
  const Fd file = Open(source / "folder/a", O_RDONLY);
  fsync(file.Get());
  posix_fadvise(file.Get(), 0, 0, POSIX_FADV_DONTNEED);
  if (IsResident(file, kBytes))
    GTEST_SKIP() << "the temporary folder is in memory, so no file in it is ever cold";

  const MountedDatasets mounted({{.dir = source.Path(), .warm = true}}, "pod");
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!IsResident(file, kBytes)) {
    ASSERT_LT(std::chrono::steady_clock::now(), deadline);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST(WarmPageCache, TakesAFolderOrAFileAndStopsWhenAsked) {
  const TempDir source;
  source.Write("a", "123");
  source.Write("folder/b", "45");
  std::filesystem::create_symlink("nowhere", source / "dangling");
  EXPECT_EQ(WarmPageCache(source.Path(), {}), 5);
  EXPECT_EQ(WarmPageCache(source / "a", {}), 3);
  std::stop_source stopped;
  stopped.request_stop();
  EXPECT_EQ(WarmPageCache(source.Path(), stopped.get_token()), 0);
}

}  // namespace
}  // namespace tender::agent
