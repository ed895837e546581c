#include <gtest/gtest.h>

#include "agent/ranks/progress_tracker.h"
#include "agent/recovery/summary.h"
#include "agent/sys/line_splitter.h"

namespace tender::agent {
namespace {

Time At(double seconds) { return Time(Millis(static_cast<int64_t>(seconds * 1000))); }

TEST(RateMeter, ForgetsASlowStartAfterHalfAMinute) {
  RateMeter meter;
  meter.Record(0, At(0));
  for (int tenth = 1; tenth <= 400; ++tenth) meter.Record(tenth, At(100 + tenth / 10.0));
  EXPECT_NEAR(meter.PerSecond(At(140)).value_or(0), 10, 0.01);
}

TEST(RateMeter, HoldsSteadyBetweenSlowStepsAndSinksInAStall) {
  RateMeter meter;
  for (int step = 0; step < 3; ++step) meter.Record(step, At(100.0 * step));
  EXPECT_EQ(meter.PerSecond(At(299)), 0.01);
  EXPECT_LT(meter.PerSecond(At(2000)), 0.001);
}

TEST(RateMeter, StartsOverWhenTheCounterFalls) {
  RateMeter meter;
  meter.Record(900, At(0));
  meter.Record(10, At(1));
  EXPECT_EQ(meter.PerSecond(At(1)), std::nullopt);
  meter.Record(30, At(2));
  EXPECT_EQ(meter.PerSecond(At(2)), 20);
}

TEST(ProgressTracker, AResumedRunIsNotCreditedWithEarlierSteps) {
  ProgressTracker tracker;
  tracker.Record({.step = 1000, .total_steps = 1110}, At(0));
  tracker.Record({.step = 1010}, At(2));
  EXPECT_EQ(tracker.Summary(At(2)).job.remaining_seconds, 20);
}

TEST(MergeProgress, RanksThatReportNoSamplesAreTakenToMatchThoseThatDo) {
  const MemberStatus first{.progress = {.job = {.step = 7, .samples_per_second = 200}, .rated_ranks = 2}};
  const MemberStatus second{.progress = {.job = {.step = 6, .loss = "0.5"}}};
  protocol::Report report;
  MergeProgress({&first, &second}, 8, report);
  EXPECT_EQ(report.progress, (protocol::JobProgress{.step = 7, .loss = "0.5", .samples_per_second = 800}));
}

TEST(LineSplitter, GivesTheSameLinesWhereverTheStreamIsCut) {
  const std::string_view text = "a\n\nb\r\n\rc\rfour\ntoo long\nend";
  for (size_t cut = 0; cut <= text.size(); ++cut) {
    std::string lines;
    const auto collect = [&](std::string_view line) { lines.append(line).append("|"); };
    LineSplitter splitter(4);
    splitter.Feed(text.substr(0, cut), collect);
    splitter.Feed(text.substr(cut), collect);
    splitter.Flush(collect);
    EXPECT_EQ(lines, "a||b|c|four|too |long|end|") << cut;
  }
}

}  // namespace
}  // namespace tender::agent
