#include "agent/evidence/kernel_window.h"

#include <algorithm>
#include <map>
#include <utility>

namespace tender::agent {
namespace {

using protocol::KernelEvidence;
using protocol::RankEvidence;
using std::chrono::seconds;

constexpr double kWindowSeconds = 20;
constexpr seconds kShortestPause{4};
constexpr seconds kLongestPause{120};
// The step travels by two heartbeats, so it is heard this much after it was taken.
constexpr seconds kNewsDelay{2};

template <class T>
struct Weighted {
  const T* item;
  double seconds;
};

template <class T>
std::optional<double> Mean(const std::vector<Weighted<T>>& parts, std::optional<double> T::*field) {
  double sum = 0;
  double weight = 0;
  for (const auto& [item, length] : parts) {
    if (!(item->*field)) continue;
    sum += *(item->*field) * length;
    weight += length;
  }
  return weight > 0 ? std::optional(sum / weight) : std::nullopt;
}

KernelEvidence Combine(const std::vector<Weighted<KernelEvidence>>& parts) {
  using K = KernelEvidence;
  K whole;
  for (const auto field :
       {&K::resident, &K::cpu_limit_cores, &K::throttled, &K::run_queue_wait, &K::used_cores,
        &K::others_cores, &K::io_pressure, &K::memory_pressure, &K::cpu_pressure, &K::gpu_busy}) {
    whole.*field = Mean(parts, field);
  }
  for (const auto& [part, length] : parts) {
    whole.seconds += length;
    for (const auto peak : {&K::memory_limit_bytes, &K::memory_used_bytes, &K::shm_bytes})
      whole.*peak = std::max(whole.*peak, part->*peak);
    for (const auto count : {&K::refault_bytes, &K::read_bytes, &K::major_faults, &K::sent_bytes}) {
      if (part->*count) whole.*count = (whole.*count).value_or(0) + *(part->*count);
    }
  }
  return whole;
}

}  // namespace

void KernelWindow::Add(Slice slice) {
  if (slice.from < start_) return;
  slices_.push_back(std::move(slice));
  while (slices_.back().to - slices_.front().to > kLongestPause + seconds(40)) slices_.pop_front();
}

bool KernelWindow::IsPause(Clock::duration gap) const {
  std::vector usual(gaps_.begin(), gaps_.end());
  std::ranges::sort(usual);
  return gap > kShortestPause && gap < kLongestPause && !usual.empty() && gap > 3 * usual[usual.size() / 2];
}

void KernelWindow::OnStep(int64_t step, Time now) {
  constexpr size_t kGaps = 9;
  const std::optional<int64_t> before = std::exchange(step_, step);
  if (before == step) return;
  if (before) {
    if (IsPause(now - step_at_)) pause_ = {step_at_, now};
    gaps_.push_back(now - step_at_);
    if (gaps_.size() > kGaps) gaps_.pop_front();
  } else {
    start_ = now - kNewsDelay;
    slices_.clear();
  }
  step_at_ = now;
}

protocol::WorkerEvidence KernelWindow::Summary(Time now) const {
  const std::optional<Pause> pause = IsPause(now - step_at_) ? Pause{step_at_, now} : pause_;
  std::vector<Weighted<KernelEvidence>> kernels;
  std::map<int, std::vector<Weighted<RankEvidence>>> ranks;
  double covered = 0;
  for (auto slice = slices_.rbegin(); slice != slices_.rend() && covered < kWindowSeconds; ++slice) {
    if (pause && slice->to > pause->from - kNewsDelay && slice->from < pause->to) continue;
    const double length = std::chrono::duration<double>(slice->to - slice->from).count();
    covered += length;
    kernels.push_back({&slice->kernel, length});
    for (const RankEvidence& rank : slice->ranks) ranks[rank.rank].push_back({&rank, length});
  }
  protocol::WorkerEvidence summary{.kernel = Combine(kernels)};
  for (const auto& [rank, parts] : ranks) {
    summary.ranks.push_back({.rank = rank,
                             .running = Mean(parts, &RankEvidence::running),
                             .io_wait = Mean(parts, &RankEvidence::io_wait),
                             .loader_wait = Mean(parts, &RankEvidence::loader_wait),
                             .loader_busy = Mean(parts, &RankEvidence::loader_busy)});
  }
  return summary;
}

}  // namespace tender::agent
