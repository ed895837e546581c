#include "operator/metrics/metrics.h"

#include <gmock/gmock.h>

namespace tender::metrics {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string Scrape(const api::JobStatus& status) {
  Metrics metrics;
  const auto job = std::make_shared<api::Job>(api::Job{.ns = "team", .name = "job", .status = status});
  const Metrics::Leading leading(metrics, [&] { return Metrics::Work{{job}, 7}; });
  return metrics.Scrape();
}

auto HasSeries(const std::string& name, const std::string& rest) {
  return HasSubstr("\ntender_job_" + name + R"({namespace="team",training_job="job")" + rest + "\n");
}

TEST(Metrics, WhatStatusDoesNotSayHasNoSeries) {
  const std::string text = Scrape({.goodput = api::Goodput{}});
  for (const char* name : {"phase", "reason", "step", "loss", "attempt", "bottleneck", "goodput_ratio"})
    EXPECT_THAT(text, Not(HasSubstr(std::string("tender_job_") + name)));
  EXPECT_THAT(text, HasSeries("failures_total", "} 0"));
}

TEST(Metrics, GiveTheVerdictTheGoodputAndTheMemory) {
  const std::string text = Scrape({.memory = api::MemoryStatus{.request = "352Gi"},
                                   .bottleneck = api::Bottleneck{"Straggler"},
                                   .goodput = api::Goodput{75, 1, 2, 3, 4, 5, 6}});
  EXPECT_THAT(text, HasSeries("bottleneck", R"(,verdict="Straggler"} 1)"));
  EXPECT_THAT(text, HasSeries("goodput_ratio", "} 0.75"));
  EXPECT_THAT(text, HasSeries("memory_request_bytes", "} 377957122048"));
  int seconds = 0;
  for (const std::string use : {"training", "queue", "staging", "startup", "restart", "redone"})
    EXPECT_THAT(text, HasSeries("time_seconds", ",use=\"" + use + "\"} " + std::to_string(++seconds)));
}

TEST(Metrics, ALossIsANumberOrAbsent) {
  EXPECT_THAT(Scrape({.progress = {.loss = "-inf"}}), HasSeries("loss", "} -Inf"));
  EXPECT_THAT(Scrape({.progress = {.loss = "2.5e-1"}}), HasSeries("loss", "} 0.25"));
  EXPECT_THAT(Scrape({.progress = {.loss = "1 or so"}}), Not(HasSubstr("tender_job_loss")));
}

TEST(Metrics, AReplicaThatNoLongerLeadsReportsNoWork) {
  EXPECT_THAT(Scrape({}), HasSubstr("\ntender_operator_queue_depth 7\n"));
  Metrics metrics;
  std::ignore = Metrics::Leading(metrics, [] { return Metrics::Work{{}, 7}; });
  EXPECT_THAT(metrics.Scrape(), HasSubstr("\ntender_operator_leader 0\n"));
  EXPECT_THAT(metrics.Scrape(), HasSubstr("\ntender_operator_queue_depth 0\n"));
}

}  // namespace
}  // namespace tender::metrics
