#include "agent/evidence/step_meter.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

namespace tender::agent {
namespace {

using protocol::PhaseShares;

constexpr double kSpanSeconds = 2;
constexpr size_t kSpans = 10;
constexpr size_t kLeastSpans = 3;
constexpr int kMostDoubt = 9;
constexpr std::array kPhases{&PhaseShares::data, &PhaseShares::forward, &PhaseShares::backward,
                             &PhaseShares::sync, &PhaseShares::optimizer};

double Sum(const PhaseShares& phases) {
  double sum = 0;
  for (const auto phase : kPhases) sum += phases.*phase;
  return sum;
}

// The value of the span that holds the middle step, in order of value.
template <class Spans, class Value>
double MedianByStep(const Spans& spans, Value value) {
  std::vector<std::pair<double, double>> sorted;
  double steps_left = 0;
  for (const auto& span : spans) {
    sorted.emplace_back(value(span), span.steps);
    steps_left += span.steps / 2;
  }
  std::ranges::sort(sorted);
  for (const auto& [middle, steps] : sorted) {
    if ((steps_left -= steps) <= 0) return middle;
  }
  return 0;
}

constexpr auto kPerStep = [](const auto& span) { return span.seconds / span.steps; };

}  // namespace

void StepMeter::Record(int64_t step, const std::optional<protocol::PhaseSeconds>& seconds, Time now) {
  // Such a line tells of something else, and the next full one will cover its step.
  if (step < 0 || (has_phases_ && !seconds) || (last_ && step == last_->step)) return;
  Line line{.step = step, .at = now};
  if (seconds)
    line.seconds = {seconds->data, seconds->forward, seconds->backward, seconds->sync, seconds->optimizer};
  if (seconds && !std::exchange(has_phases_, true)) last_.reset();
  const std::optional<Line> last = std::exchange(last_, line);
  if (!last || step < last->step) return;  // A count within an epoch has started over.

  // Totals too may stand still for a line, or start over with an epoch.
  const bool rose = Sum(line.seconds) > Sum(last->seconds);
  if (has_phases_ && totals_ && Sum(last->seconds) > 0) {
    doubt_ = std::max(0, doubt_ + (rose ? -1 : 3));
    totals_ = doubt_ < kMostDoubt;
    if (!totals_) {
      open_ = {};
      spans_.clear();
    }
  }
  const auto steps = static_cast<double>(step - last->step);
  open_.steps += steps;
  open_.seconds += std::chrono::duration<double>(now - last->at).count();
  for (const auto phase : kPhases) {
    const double spent = totals_ ? line.seconds.*phase - last->seconds.*phase : line.seconds.*phase * steps;
    open_.phases.*phase += std::clamp(spent, 0.0, 1e9);
  }
  if (open_.seconds >= kSpanSeconds) Close();
}

void StepMeter::Close() {
  Span span = std::exchange(open_, {});
  const double whole = std::max(span.seconds, Sum(span.phases));
  for (const auto phase : kPhases) span.phases.*phase /= whole;
  spans_.push_back(span);
  if (spans_.size() > kSpans) spans_.pop_front();
  history_seconds_ += span.seconds;
  if (spans_.size() >= kLeastSpans)
    Remember(MedianByStep(std::vector(spans_.end() - kLeastSpans, spans_.end()), kPerStep));
}

void StepMeter::Remember(double step_seconds) {
  pending_sum_ += step_seconds;
  if (++pending_spans_ < spans_per_entry_) return;
  history_.push_back(std::exchange(pending_sum_, 0) / std::exchange(pending_spans_, 0));
  if (history_.size() < protocol::kMaxStepHistory) return;
  for (size_t i = 0; i < history_.size() / 2; ++i) history_[i] = (history_[2 * i] + history_[2 * i + 1]) / 2;
  history_.resize(history_.size() / 2);
  spans_per_entry_ *= 2;
}

std::optional<double> StepMeter::StepSeconds() const {
  if (spans_.size() < kLeastSpans) return std::nullopt;
  return MedianByStep(spans_, kPerStep);
}

// N loaders deliver N batches at once and then none for long, so the median step does not wait at all. This
// is the mean, less the slowest span, in which an epoch's loaders may have started.
double StepMeter::DataShare() const {
  const Span& slowest = *std::ranges::max_element(spans_, {}, kPerStep);
  double waited = 0;
  double seconds = 0;
  for (const Span& span : spans_) {
    if (&span == &slowest) continue;
    waited += span.phases.data * span.seconds;
    seconds += span.seconds;
  }
  return waited / seconds;
}

std::optional<PhaseShares> StepMeter::Phases() const {
  if (!has_phases_ || spans_.size() < kLeastSpans) return std::nullopt;
  PhaseShares shares;
  for (const auto phase : kPhases)
    shares.*phase = MedianByStep(spans_, [phase](const Span& span) { return span.phases.*phase; });
  const double data = DataShare();
  const double rest = std::max({1 - shares.data, Sum(shares) - shares.data, 1e-9});
  for (const auto phase : kPhases) shares.*phase *= (1 - data) / rest;
  shares.data = data;
  return shares;
}

}  // namespace tender::agent
