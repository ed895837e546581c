#include "operator/plan/status/bottleneck/steps.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <span>

#include "operator/api/quantity.h"

namespace tender::plan {
namespace {

using protocol::PhaseShares;
using protocol::RankEvidence;
using Ranks = std::vector<Case::Rank>;
using Measure = std::function<double(const RankEvidence&)>;

constexpr double kSlower = 0.3;

template <class Field>
Ranks RanksWith(const Case& c, Field field) {
  Ranks ranks;
  for (const Case::Rank& each : c.Ranks()) {
    if (each.rank.*field) ranks.push_back(each);
  }
  return ranks;
}

Measure Share(double PhaseShares::*phase) {
  return [phase](const RankEvidence& r) { return *r.phases.*phase; };
}

double Outside(const RankEvidence& r) {
  const PhaseShares& p = *r.phases;
  return 1 - p.data - p.forward - p.backward - p.sync - p.optimizer;
}

double MedianOf(const Ranks& ranks, const Measure& measure, const RankEvidence* except = nullptr) {
  std::vector<double> values;
  for (const Case::Rank& each : ranks) {
    if (&each.rank != except) values.push_back(measure(each.rank));
  }
  return Median(std::move(values));
}

double Excess(const Ranks& ranks, const RankEvidence& rank, const Measure& measure) {
  return measure(rank) - MedianOf(ranks, measure, &rank);
}

// The rank that is highest by `measure`, if it is that far above the others.
const Case::Rank* Outlier(const Case& c, const Ranks& ranks, const Measure& measure, double threshold) {
  if (ranks.size() < 2) return nullptr;
  const auto& top =
      *std::ranges::max_element(ranks, {}, [&](const Case::Rank& r) { return measure(r.rank); });
  return c.Reaches(kStraggler, Excess(ranks, top.rank, measure), threshold) ? &top : nullptr;
}

Finding Accuse(const Case& c, const Case::Rank& slow, const std::string& evidence, const char* remedy) {
  return {kStraggler,
          fmt::format("rank {} ({}) holds up the others: {}. {}", slow.rank.rank, c.Where(slow.worker),
                      evidence, remedy),
          slow.worker.worker};
}

Finding AccuseByPhase(const Case& c, const Ranks& ranks, const Case::Rank& slow) {
  struct Phase {
    Measure share;
    const char* words;
    const char* remedy;
  };
  const char* const hardware = "Look for larger samples there, or for a slow GPU or node, and cordon that.";
  const std::array<Phase, 5> phases{{
      {Share(&PhaseShares::data), "waiting for data", "Look at its part of the data, and at its loaders."},
      {Share(&PhaseShares::forward), "in the forward pass", hardware},
      {Share(&PhaseShares::backward), "in the backward pass", hardware},
      {Share(&PhaseShares::optimizer), "in the optimizer", hardware},
      {Outside, "outside the model", "Look for work that only it does, such as logging."},
  }};
  const Phase& worst = *std::ranges::max_element(
      phases, {}, [&](const Phase& p) { return Excess(ranks, slow.rank, p.share); });
  return Accuse(c, slow,
                fmt::format("it spends {}% of each step {}, and they {}%", Percent(worst.share(slow.rank)),
                            worst.words, Percent(MedianOf(ranks, worst.share, &slow.rank))),
                worst.remedy);
}

// A rank that waits for NCCL spins, so only on CPUs does the kernel show who waits.
std::optional<Finding> FindBusyRank(const Case& c) {
  if (c.spec.gpus_per_worker > 0 || !StepSeconds(c.evidence)) return std::nullopt;
  const Ranks ranks = RanksWith(c, &RankEvidence::running);
  const Measure working = [](const RankEvidence& r) { return *r.running + r.loader_wait.value_or(0); };
  const Case::Rank* slow = Outlier(c, ranks, working, 0.5);
  if (!slow) return std::nullopt;
  return Accuse(c, *slow,
                fmt::format("it works {}% of the time, and they {}%", Percent(working(slow->rank)),
                            Percent(MedianOf(ranks, working, &slow->rank))),
                "Look for work that only it does, or for a slow node.");
}

// Where all loaders are about as slow, only the rank with the slowest is seen to wait for data: the others'
// loaders catch up while their ranks wait for that one.
bool AllLoadersAreBusy(const Case& c) {
  const Ranks ranks = RanksWith(c, &RankEvidence::loader_busy);
  return ranks.size() > 1 &&
         c.Reaches(kDataLoading, MedianOf(ranks, [](const RankEvidence& r) { return *r.loader_busy; }), 0.7);
}

std::string GpuRemark(const Case& c) {
  std::vector<double> busy;
  for (const auto& worker : c.evidence.workers) {
    if (worker.kernel.gpu_busy) busy.push_back(*worker.kernel.gpu_busy);
  }
  return busy.empty() ? "" : fmt::format(", and the GPUs are {}% busy", Percent(Median(busy)));
}

// The medians of the four quarters.
std::array<double, 4> Quarters(std::span<const double> history) {
  std::array<double, 4> quarters{};
  for (size_t i = 0; i < quarters.size(); ++i) {
    const size_t from = i * history.size() / 4;
    const auto part = history.subspan(from, (i + 1) * history.size() / 4 - from);
    quarters[i] = Median({part.begin(), part.end()});
  }
  return quarters;
}

}  // namespace

std::optional<Finding> FindStraggler(const Case& c) {
  if (AllLoadersAreBusy(c) && FindDataLoading(c)) return std::nullopt;
  const Ranks ranks = RanksWith(c, &RankEvidence::phases);
  if (ranks.size() < 2) return FindBusyRank(c);
  // A program that does not time the exchange apart has it within the backward pass.
  const bool has_sync =
      std::ranges::any_of(ranks, [](const Case::Rank& r) { return r.rank.phases->sync > 0; });
  const Measure own_work = [&](const RankEvidence& r) {
    return 1 - (has_sync ? r.phases->sync : r.phases->backward);
  };
  // With batch norm, the others wait in their forward pass, for DDP's broadcast of the buffers.
  const Measure apart = [](const RankEvidence& r) { return Outside(r) + r.phases->optimizer; };
  for (const Measure& measure : {Share(&PhaseShares::data), own_work, apart}) {
    if (const Case::Rank* slow = Outlier(c, ranks, measure, 0.25)) return AccuseByPhase(c, ranks, *slow);
  }
  return std::nullopt;
}

std::optional<Finding> FindDataLoading(const Case& c) {
  const Ranks timed = RanksWith(c, &RankEvidence::phases);
  std::vector<double> waits;
  for (const auto& [worker, rank] : timed.empty() ? RanksWith(c, &RankEvidence::loader_wait) : timed)
    waits.push_back(rank.phases ? rank.phases->data : *rank.loader_wait);
  const double wait = AllLoadersAreBusy(c) && !waits.empty() ? std::ranges::max(waits) : Median(waits);
  if (!c.Reaches(kDataLoading, wait, timed.empty() ? 0.5 : 0.3)) return std::nullopt;
  return Finding{
      kDataLoading,
      fmt::format("the ranks wait for their next batch {}% of the time{}. {}", Percent(wait), GpuRemark(c),
                  c.spec.built_in() ? "Give the workers more CPUs, or store smaller samples."
                                    : "Give the DataLoader more workers, or make its transforms cheaper. "
                                      "If it fetches samples over the network, list them in spec.datasets.")};
}

std::optional<Finding> FindCommunication(const Case& c) {
  const Ranks ranks = RanksWith(c, &RankEvidence::phases);
  if (ranks.size() < 2) return std::nullopt;
  // The last rank to arrive waits for nobody, so its time is the exchange itself.
  const auto& last =
      *std::ranges::min_element(ranks, {}, [](const Case::Rank& r) { return r.rank.phases->sync; });
  if (!c.Reaches(kCommunication, last.rank.phases->sync, 0.3)) return std::nullopt;
  const protocol::KernelEvidence& k = last.worker.kernel;
  const bool crosses = c.spec.workers > 1 && k.sent_bytes && k.seconds >= 1;
  const std::string traffic =
      crosses ? fmt::format(", while {} sends {}/s over its pod's network", c.Where(last.worker),
                            FormatSize(std::max<int64_t>(0, *k.sent_bytes) /
                                       static_cast<int64_t>(std::min(k.seconds, 1e9))))
              : "";
  return Finding{
      kCommunication,
      fmt::format("every rank spends {}% or more of each step exchanging gradients or waiting to{}. Exchange "
                  "less often, with larger batches or gradient accumulation{}. If steps vary in length, as "
                  "with sequences, the ranks may also take turns at being last: even out their batches.",
                  Percent(last.rank.phases->sync), traffic,
                  c.spec.workers > 1 ? ", or use a faster link" : "")};
}

std::optional<Finding> FindWaiting(const Case& c) {
  const Ranks ranks = RanksWith(c, &RankEvidence::phases);
  if (ranks.empty()) return std::nullopt;
  // Ranks may take turns at being last, so that none is low in either.
  const auto mean = [&](double PhaseShares::*phase) {
    double sum = 0;
    for (const Case::Rank& each : ranks) sum += *each.rank.phases.*phase;
    return sum / static_cast<double>(ranks.size());
  };
  const double data = mean(&PhaseShares::data);
  const double sync = ranks.size() > 1 ? mean(&PhaseShares::sync) : 0;
  const char* verdict = data > sync ? kDataLoading : kCommunication;
  if (!c.Reaches(verdict, data + sync, 0.35)) return std::nullopt;
  return Finding{
      verdict,
      fmt::format("the ranks wait {}% of each step for data and {}% for each other. Load faster, and "
                  "exchange gradients less often, with larger batches or gradient accumulation.",
                  Percent(data), Percent(sync))};
}

std::optional<Finding> FindSlowerSinceResume(const Case& c) {
  const std::optional<api::Pace>& earlier = c.status.ledger.diagnosis.earlier_pace;
  const std::optional<double> now = StepSeconds(c.evidence);
  if (!earlier || !now || !c.Reaches(kSlowerSinceResume, *now / earlier->step_seconds - 1, kSlower))
    return std::nullopt;
  return Finding{
      kSlowerSinceResume,
      fmt::format("a step takes {} in attempt {}, and took {} in attempt {}. Load the checkpoint with "
                  "map_location=\"cpu\" and into the existing tensors, and check that a resume keeps the "
                  "precision and the memory format. If the workers have moved, compare their nodes.",
                  Duration(*now), c.status.attempt.value_or(0), Duration(earlier->step_seconds),
                  earlier->attempt)};
}

std::optional<Finding> FindSlowing(const Case& c) {
  constexpr size_t kLeastEntries = 8;
  if (c.evidence.workers.empty()) return std::nullopt;
  const protocol::WorkerEvidence& first = c.evidence.workers.front();
  const bool stands = c.status.bottleneck && c.status.bottleneck->verdict == kSlowing;
  // Slow first steps would hide the trend, and a long run may have begun to slow only lately.
  const auto fastest = std::ranges::min_element(first.step_history);
  for (std::span history(fastest, first.step_history.end()); history.size() >= kLeastEntries;
       history = history.last(history.size() / 2)) {
    const auto quarters = Quarters(history);
    // One jump, as when layers are unfrozen, is not a trend.
    const bool steady = std::ranges::adjacent_find(
                            quarters, [](double a, double b) { return b < 1.03 * a; }) == quarters.end();
    if (quarters[0] <= 0 || !(steady || stands) ||
        !c.Reaches(kSlowing, quarters[3] / quarters[0] - 1, kSlower))
      continue;
    const double seconds = first.history_seconds * static_cast<double>(history.size()) /
                           static_cast<double>(first.step_history.size());
    return Finding{kSlowing,
                   fmt::format("a step has grown from {} to {} in {}, with no other cause in sight. Look for "
                               "something that grows with each step, such as a list of tensors that keep "
                               "their graph.",
                               Duration(quarters[0]), Duration(quarters[3]), Duration(seconds))};
  }
  return std::nullopt;
}

std::optional<double> StepSeconds(const protocol::Evidence& evidence) {
  for (const auto& worker : evidence.workers) {
    for (const RankEvidence& rank : worker.ranks) {
      if (rank.step_seconds > 0) return rank.step_seconds;
    }
  }
  return std::nullopt;
}

}  // namespace tender::plan
