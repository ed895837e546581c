#include <gmock/gmock.h>

#include "tests/unit/operator/scenario.h"

namespace tender::plan {
namespace {

using protocol::PhaseShares;
using testing::ElementsAre;

constexpr PhaseShares kHealthy{
    .data = 0.02, .forward = 0.3, .backward = 0.55, .sync = 0.05, .optimizer = 0.05};
constexpr char kWithData[] =
    R"({"gpusPerWorker": 8, "processesPerWorker": 1, "datasets": [{"name": "d", "claimName": "data"}]})";

// A job of one rank a worker, whose agents report `evidence`. That starts out healthy.
class Patient : public Scenario {
 public:
  explicit Patient(const std::string& spec = "{}", int64_t data_bytes = kGi) : Scenario(spec) {
    if (!seen.spec().datasets.empty()) Measure(data_bytes);
    Train();
    evidence.reporting_workers = seen.spec().workers;
    for (int i = 0; i < seen.spec().workers; ++i) {
      evidence.workers.push_back(
          {.worker = i,
           .kernel = {.seconds = 20,
                      .memory_limit_bytes = 256 * kGi,
                      .memory_used_bytes = 10 * kGi,
                      .run_queue_wait = 0},
           .ranks = {{.rank = i, .step_seconds = 0.1, .phases = kHealthy, .running = 0.1, .io_wait = 0}}});
    }
    events.clear();
  }

  protocol::KernelEvidence& kernel(int worker) { return evidence.workers.at(worker).kernel; }
  protocol::RankEvidence& rank(int number) { return evidence.workers.at(number).ranks.at(0); }
  const std::string& message() const { return status().bottleneck->message; }

  std::string After(int seconds) {
    for (int i = 0; i < seconds; ++i) {
      Wait(1);
      protocol::Report report{
          .state = protocol::JobState::kRunning, .attempt = attempt, .evidence = evidence};
      if (rank(0).step_seconds) report.stint = {.attempt = attempt};
      Poll(report);
      Settle();
    }
    return status().bottleneck->verdict;
  }
  std::string Verdict() { return After(40); }

  void Thrash(int worker) {
    kernel(worker).memory_used_bytes = 256 * kGi;
    kernel(worker).refault_bytes = kernel(worker).read_bytes = 41 * kGi;
    rank(worker).io_wait = 0.8;
    rank(worker).phases->data = 0.8;
  }

  protocol::Evidence evidence;
  int attempt = 0;
};

TEST(Bottleneck, AHealthyJobIsNoneAndCausesNoWrites) {
  Patient job;
  EXPECT_EQ(job.Verdict(), "None");
  EXPECT_EQ(job.status().display.reason, "");
  const api::JobStatus before = job.status();
  job.kernel(0).run_queue_wait = 0.1;
  job.After(60);
  EXPECT_EQ(job.status(), before);
  EXPECT_THAT(job.events, ElementsAre("NoBottleneck"));
}

TEST(Bottleneck, MissingEvidenceIsUnknown) {
  const std::vector<void (*)(Patient&)> gaps{
      [](Patient& job) { job.evidence.reporting_workers = 1; },
      [](Patient& job) { job.kernel(1).seconds = 4; },
      [](Patient& job) { job.kernel(1).run_queue_wait.reset(); },
      [](Patient& job) { job.kernel(1).memory_used_bytes.reset(); },
      [](Patient& job) { job.rank(1).io_wait.reset(); },
      [](Patient& job) { job.rank(1).phases.reset(); },
      [](Patient& job) { job.rank(0).phases = job.rank(1).phases = {.data = 0.1}; },
      [](Patient& job) { job.rank(0).step_seconds = job.rank(1).step_seconds = std::nullopt; },
      [](Patient& job) { job.evidence.workers[1].worker = 99; }};
  for (size_t i = 0; i < gaps.size(); ++i) {
    Patient job;
    ASSERT_EQ(job.Verdict(), "None");
    gaps[i](job);
    EXPECT_EQ(job.Verdict(), "Unknown") << i;
  }
}

TEST(Bottleneck, AWorkerOutOfReachIsUnknownAtOnce) {
  Patient job;
  job.Verdict();
  job.seen.polled = {.silence = "no reply in time"};
  job.Settle();
  EXPECT_EQ(job.status().bottleneck->verdict, "Unknown");
  EXPECT_EQ(job.status().display.reason, "ProgressStale");
}

TEST(Bottleneck, MemoryIsNamedBeforeItsEffects) {
  Patient job(kWithData, 352 * kGi);
  job.Thrash(1);
  EXPECT_EQ(job.Verdict(), "MemoryPressure");
  EXPECT_TRUE(Has(job.message(),
                  "Worker 1 on b re-read 41Gi from disk in 20 s. Its data needs 352Gi and it has 256Gi"));
  EXPECT_TRUE(Has(job.message(), "placement: Sharded"));
  EXPECT_EQ(job.status().display.reason, "MemoryPressure");
}

TEST(Bottleneck, RefaultsBelowTheLimitBlameTheNode) {
  Patient job(kWithData);
  job.Thrash(0);
  job.kernel(0).memory_used_bytes = 20 * kGi;
  EXPECT_EQ(job.Verdict(), "MemoryPressure");
  EXPECT_TRUE(Has(job.message(), "the node is short of memory"));
}

TEST(Bottleneck, StreamingThatKeepsUpIsNone) {
  Patient job(kWithData, 352 * kGi);
  job.Thrash(0);
  job.rank(0).io_wait = 0.02;
  job.rank(0).phases = kHealthy;
  EXPECT_EQ(job.Verdict(), "None");
}

TEST(Bottleneck, UnstagedDataIsSlowStorageEvenIfItIsReadAgain) {
  Patient job(R"({"datasets": [{"name": "d", "claimName": "data", "staging": "None"}]})");
  job.Thrash(0);
  EXPECT_EQ(job.Verdict(), "SlowStorage");
  EXPECT_TRUE(Has(job.message(), "Set its staging to Auto"));
  EXPECT_TRUE(Has(job.message(), "It does not fit in memory either"));
}

TEST(Bottleneck, TheFirstReadOfStagedDataIsStartUp) {
  Patient job(kWithData);
  job.kernel(0).resident = 0.3;
  job.rank(0).io_wait = job.rank(0).phases->data = 0.9;
  EXPECT_EQ(job.Verdict(), "Unknown");
}

TEST(Bottleneck, TellsALimitFromNeighboursAndFromItsOwnThreads) {
  Patient job;
  protocol::KernelEvidence& kernel = job.kernel(1);
  kernel.run_queue_wait = 0.7;
  kernel.used_cores = 2;
  kernel.others_cores = 0.1;
  EXPECT_EQ(job.Verdict(), "CPUStarved");
  EXPECT_TRUE(Has(job.message(), "Its own threads"));
  kernel.others_cores = 14;
  job.Verdict();
  EXPECT_TRUE(Has(job.message(), "Busy neighbours"));
  kernel.cpu_limit_cores = 2;
  kernel.throttled = 0.9;
  job.Verdict();
  EXPECT_TRUE(Has(job.message(), "Worker 1 on b was throttled by its CPU limit of 2"));
}

TEST(Bottleneck, TheStragglerIsTheRankThatDoesNotWait) {
  struct Row {
    PhaseShares slow;
    PhaseShares waiting;
    const char* words;
  };
  for (const Row& row :
       {Row{{.data = 0.7, .forward = 0.2}, {.forward = 0.2, .sync = 0.7}, "waiting for data"},
        Row{{.backward = 0.9}, {.backward = 0.2, .sync = 0.7}, "in the backward pass"},
        Row{{.forward = 0.8, .backward = 0.2}, {.forward = 0.1, .backward = 0.9}, "in the forward pass"},
        Row{{.forward = 0.2, .sync = 0.05}, {.forward = 0.9, .sync = 0.05}, "outside the model"}}) {
    for (const int workers : {2, 4}) {
      Patient job(R"({"workers": )" + std::to_string(workers) + "}");
      for (int i = 0; i < workers; ++i) job.rank(i).phases = i == 1 ? row.slow : row.waiting;
      EXPECT_EQ(job.Verdict(), "Straggler");
      EXPECT_TRUE(Has(job.message(), "Rank 1 (worker 1 on b)"));
      EXPECT_TRUE(Has(job.message(), row.words));
    }
  }
}

TEST(Bottleneck, WhenEveryRankWaitsItIsDataOrTheNetwork) {
  Patient job;
  job.rank(0).phases = job.rank(1).phases = {.data = 0.6, .forward = 0.3};
  EXPECT_EQ(job.Verdict(), "DataLoading");
  job.rank(0).phases = job.rank(1).phases = {.forward = 0.2, .sync = 0.7};
  EXPECT_EQ(job.Verdict(), "Communication");
  EXPECT_THAT(job.events, ElementsAre("DataLoading", "Communication"));
}

TEST(Bottleneck, OneRankWaitsForDataWhenAllLoadersAreEquallySlow) {
  Patient job;
  job.rank(0).phases = {.forward = 0.4, .sync = 0.5};
  job.rank(1).phases = {.data = 0.5, .forward = 0.4, .sync = 0.01};
  job.rank(0).loader_busy = job.rank(1).loader_busy = 0.98;
  EXPECT_EQ(job.Verdict(), "DataLoading");
  job.rank(0).loader_busy = 0.2;
  EXPECT_EQ(job.Verdict(), "Straggler");
}

TEST(Bottleneck, AWorkerWhoseGpusAreBusyIsNotStarved) {
  Patient job;
  job.kernel(0).run_queue_wait = 0.7;
  job.kernel(0).gpu_busy = 0.98;
  EXPECT_EQ(job.Verdict(), "None");
}

TEST(Bottleneck, AGpuThatSpinsWhileItWaitsHidesNothing) {
  Patient job(kWithData, 352 * kGi);
  job.Thrash(1);
  job.kernel(0).gpu_busy = job.kernel(1).gpu_busy = 1;
  EXPECT_EQ(job.Verdict(), "MemoryPressure");
}

TEST(Bottleneck, AJobThatWaitsForALargePartOfEachStepIsNeverNone) {
  const std::vector<std::pair<PhaseShares, const char*>> rows{
      {{.data = 0.01, .forward = 0.5, .sync = 0.45}, "Communication"},
      {{.data = 0.15, .forward = 0.6, .sync = 0.25}, "Communication"},
      {{.data = 0.25, .forward = 0.6, .sync = 0.15}, "DataLoading"}};
  for (const auto& [phases, verdict] : rows) {
    Patient job;
    job.rank(0).phases = job.rank(1).phases = phases;
    job.kernel(0).gpu_busy = job.kernel(1).gpu_busy = 1;
    EXPECT_EQ(job.Verdict(), verdict);
  }
}

TEST(Bottleneck, IdleGpusAreNotAcquittedWhenLoadingIsNotTimed) {
  Patient job;
  job.rank(0).phases->data = job.rank(1).phases->data = 0;
  EXPECT_EQ(job.Verdict(), "None");
  job.kernel(1).gpu_busy = 0.3;
  EXPECT_EQ(job.Verdict(), "Unknown");
}

TEST(Bottleneck, WithoutPhasesThreadStatesStillTell) {
  Patient job;
  job.rank(0).phases = job.rank(1).phases = std::nullopt;
  job.rank(0).loader_wait = job.rank(1).loader_wait = 0.8;
  EXPECT_EQ(job.Verdict(), "DataLoading");
  job.rank(0).loader_wait = job.rank(1).loader_wait = 0;
  job.rank(1).running = 1;
  EXPECT_EQ(job.Verdict(), "Straggler");
  job.rank(0).running = 0.9;
  EXPECT_EQ(job.Verdict(), "None");
}

TEST(Bottleneck, ASlowResumeIsComparedWithTheLastGoodAttempt) {
  Patient job;
  job.Verdict();
  job.rank(0).step_seconds = 0.2;
  for (job.attempt = 1; job.attempt <= 2; ++job.attempt) {
    EXPECT_EQ(job.Verdict(), "SlowerSinceResume");
    EXPECT_TRUE(Has(job.message(),
                    "200 ms in attempt " + std::to_string(job.attempt) + ", and took 100 ms in attempt 0"));
  }
  job.rank(0).step_seconds = 0.105;
  EXPECT_EQ(job.Verdict(), "None");
}

TEST(Bottleneck, AnotherSpecMayHaveAnotherSpeed) {
  Patient job;
  job.Verdict();
  job.EditSpec(R"({"command": ["larger"]})");
  job.Settle();
  for (const char* old : {"job-0-0", "job-1-0"}) job.Remove(old);
  job.Train(job.attempt = 1);
  job.rank(0).step_seconds = 0.5;
  EXPECT_EQ(job.Verdict(), "None");
}

TEST(Bottleneck, OnlyATrendIsSlowing) {
  using Curve = double (*)(int);
  const std::vector<std::pair<Curve, const char*>> rows{
      {[](int i) { return 1 + 0.03 * i; }, "Slowing"},
      {[](int i) { return 1 + 0.1 * std::max(0, i - 12); }, "Slowing"},
      {[](int i) { return i < 5 ? 1.6 - 0.1 * i : 0.9 + 0.03 * i; }, "Slowing"},
      {[](int i) { return i < 5 ? 1.6 - 0.1 * i : 1.0; }, "None"},
      {[](int i) { return i < 12 ? 1.0 : 2.0; }, "None"},
      {[](int i) { return 1 + 0.007 * i; }, "None"},
      {[](int i) { return 1 + 0.4 * (i % 3); }, "None"}};
  for (const auto& [curve, verdict] : rows) {
    std::vector<double> history(24);
    for (int i = 0; i < 24; ++i) history[i] = curve(i);
    Patient job;
    job.evidence.workers[0].step_history = history;
    EXPECT_EQ(job.Verdict(), verdict) << testing::PrintToString(history);
  }
}

TEST(Bottleneck, DoesNotFlap) {
  Patient job;
  job.Verdict();
  const auto hover = [&](double low, double high) {
    for (int turn = 0; turn < 20; ++turn) {
      job.rank(0).phases->data = job.rank(1).phases->data = turn % 2 == 0 ? high : low;
      job.After(6);
    }
  };
  hover(0.25, 0.9);
  EXPECT_THAT(job.events, ElementsAre("NoBottleneck"));
  hover(0.9, 0.9);
  hover(0.05, 0.4);
  hover(0.25, 0.25);
  EXPECT_THAT(job.events, ElementsAre("NoBottleneck", "DataLoading"));
  hover(0.05, 0.05);
  EXPECT_THAT(job.events, ElementsAre("NoBottleneck", "DataLoading", "NoBottleneck"));
}

TEST(Bottleneck, BeforeAnyStepACauseMustLastLonger) {
  Patient job;
  job.rank(0).step_seconds.reset();
  job.rank(0).io_wait = 0.9;
  EXPECT_EQ(job.After(25), "Unknown");
  EXPECT_EQ(job.After(10), "SlowStorage");

  Patient will_step(R"({"progressPattern": "step (?P<step>.+)."})");
  will_step.rank(0).step_seconds.reset();
  will_step.rank(0).io_wait = 0.9;
  EXPECT_EQ(will_step.After(170), "Unknown");
  EXPECT_EQ(will_step.After(20), "SlowStorage");
}

TEST(Bottleneck, TheFirstStepClearsWhatStartUpSuggested) {
  Patient job;
  job.rank(0).step_seconds.reset();
  job.kernel(0).run_queue_wait = 0.9;
  job.After(25);
  job.rank(0).step_seconds = 0.1;
  EXPECT_EQ(job.After(8), "Unknown");  // The evidence lags.
  job.kernel(0).run_queue_wait = 0;
  job.Verdict();
  EXPECT_THAT(job.events, ElementsAre("NoBottleneck"));
}

TEST(Bottleneck, GoesWhenTheJobStopsTraining) {
  Patient job;
  job.Thrash(0);
  job.Verdict();
  ASSERT_EQ(job.status().workers.size(), 2);
  EXPECT_EQ(job.status().workers[0].phase_percent.data, 80);
  job.Poll({.state = protocol::JobState::kSucceeded, .attempt = 0});
  job.Settle();
  EXPECT_FALSE(job.status().bottleneck);
  EXPECT_TRUE(job.status().workers.empty());
  EXPECT_EQ(job.status().display.reason, "");
}

}  // namespace
}  // namespace tender::plan
