#include "agent/ranks/progress_file.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>

#include "tests/unit/agent/temp_dir.h"

namespace tender::agent {
namespace {

using Lines = std::vector<std::string>;

class ProgressFileTest : public testing::Test {
 protected:
  Lines After(const std::string& text, std::ios::openmode mode = std::ios::app) {
    std::ofstream(dir_ / "progress", mode) << text;
    return file_.ReadLines(SIZE_MAX / 2);
  }

 private:
  TempDir dir_;
  ProgressFile file_{dir_ / "progress"};
};

TEST_F(ProgressFileTest, GivesEachLineOnceAndWhole) {
  EXPECT_EQ(After("{\"step\": 1}\n{\"st"), Lines{"{\"step\": 1}"});
  EXPECT_EQ(After(""), Lines{});
  EXPECT_EQ(After("ep\": 2}\n"), Lines{"{\"step\": 2}"});
}

// Joined across the gap, `{"step": 1` and `1}` would be a step that was never taken.
TEST_F(ProgressFileTest, MakesUpNoLineWhenItSkipsAFlood) {
  const std::string line = "{\"step\": 1}";
  std::string flood = "}\n";
  while (flood.size() < (300 << 10)) flood += line + "\n";
  for (size_t shift = 0; shift <= line.size(); ++shift) {
    After("{\"step\": 1");
    const Lines lines = After(flood + std::string(shift, '\n'));
    EXPECT_GT(lines.size(), 20'000);
    EXPECT_EQ(std::ranges::count(lines, line), lines.size()) << lines.front();
  }
}

TEST_F(ProgressFileTest, FollowsAProgramThatWritesItAnewEachTime) {
  for (const std::string line : {"{\"step\": 8}", "{\"step\": 9}", "{\"step\": 10}", "{\"step\":11}"})
    EXPECT_EQ(After(line + "\n", std::ios::trunc), Lines{line});
}

}  // namespace
}  // namespace tender::agent
