#include "operator/plan/reports.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/api/names.h"

namespace tender::plan {
namespace {

using protocol::JobState;
using protocol::Report;

// A program can write to the termination file too, so anything may be in it.
template <class T>
std::optional<T> ParseMessage(const api::Container& container, T (*parse)(std::string_view)) {
  if (!container.terminated() || container.message.empty()) return std::nullopt;
  try {
    return parse(container.message);
  } catch (const protocol::FormatError&) {
    return std::nullopt;
  }
}

bool IsOver(const Report& report) {
  return report.state == JobState::kSucceeded || report.state == JobState::kFailed;
}

// A report comes from the user's pod, so it must not be able to make status grow without bound or be refused.
std::string Word(const std::string& reason) {
  const bool plain =
      std::all_of(reason.begin(), reason.end(), [](unsigned char c) { return std::isalnum(c); });
  return plain && !reason.empty() && reason.size() <= 64 ? reason : "Error";
}

void MergeFailedAttempts(api::Ledger& ledger, const Report& report) {
  constexpr size_t kMaxEntries = 256;  // Above the highest restart.limit.
  auto& failed = ledger.failed_attempts;
  for (const int attempt : report.failed_attempts) {
    const auto place = std::lower_bound(failed.begin(), failed.end(), attempt);
    if ((place == failed.end() || *place != attempt) && failed.size() < kMaxEntries)
      failed.insert(place, attempt);
  }
}

void MergeLastFailure(Draft& draft, const Members& members, const Report& report) {
  if (!report.last_failure) return;
  const protocol::RankFailure& cause = *report.last_failure;
  auto& last = draft.status.last_failure;
  // The polled report has the longer log tail, so a termination message only stands in for it.
  if (last && cause.attempt <= last->cause.attempt) return;
  const bool known = cause.worker >= 0 && cause.worker < draft.spec.workers && members.workers[cause.worker];
  last = {cause, known ? members.workers[cause.worker]->node : ""};
  draft.Warn({"AttemptFailed", fmt::format("Attempt {} failed: {}", cause.attempt, cause.message)});
}

void MergeProgress(Draft& draft, const Report& report) {
  api::JobStatus& status = draft.status;
  if (report.progress != protocol::JobProgress{}) status.progress = report.progress;
  std::optional<protocol::Stint>& stint = status.ledger.time.stint;
  const bool plausible = report.stint && report.stint->seconds >= 0 && report.stint->seconds < 1e9;
  if (plausible && (!stint || report.stint->attempt >= stint->attempt)) stint = report.stint;
  if (!report.checkpoint.path.empty()) status.checkpoint.path = report.checkpoint.path;
  const protocol::CheckpointState& now = report.checkpoint;
  if (!now.skipped.empty() && now.skipped != status.checkpoint.skipped) {
    draft.Warn({"CheckpointSkipped", now.skipped});
    status.checkpoint.skipped = now.skipped;
  }
  if (!now.resumed_from.empty() && now.resumed_from != status.checkpoint.resumed_from) {
    draft.Note({"Resumed", "Resumed from " + now.resumed_from});
    status.checkpoint.resumed_from = now.resumed_from;
    status.checkpoint.skipped = now.skipped;
  }
}

void MergeLedger(Draft& draft, const Members& members, const Report& report) {
  constexpr int kMaxAttempt = 1 << 30;
  if (report.attempt && *report.attempt < kMaxAttempt)
    draft.status.attempt = std::max(draft.status.attempt, report.attempt);
  MergeFailedAttempts(draft.status.ledger, report);
  MergeLastFailure(draft, members, report);
}

}  // namespace

std::optional<Report> FinalReport(const api::Pod& pod) {
  return ParseMessage(pod.container(api::kWorkerContainer), protocol::ParseReport);
}

std::optional<protocol::DatasetResult> ResultOf(const api::Pod& pod, const std::string& container) {
  return ParseMessage(pod.container(container), protocol::ParseDatasetResult);
}

const Report* LiveReport(const Draft& draft, const Members& members) {
  const auto& report = draft.seen.polled.report;
  const api::Pod* first = members.workers[0];
  return report && first && report->pod_uid == first->uid ? &*report : nullptr;
}

void MergeReports(Draft& draft, const Members& members) {
  const Report* live = LiveReport(draft, members);
  if (live) MergeLedger(draft, members, *live);

  std::optional<Report> verdict;
  for (const auto& pod : draft.seen.pods) {
    auto report = pod->owner_uid == draft.job.uid ? FinalReport(*pod) : std::nullopt;
    if (!report) continue;
    MergeLedger(draft, members, *report);
    // A stopped worker 0 knows the last step and save, which no poll has seen.
    if (!live && pod->worker == 0 && report->attempt == draft.status.attempt &&
        report->progress.step >= draft.status.progress.step)
      MergeProgress(draft, *report);
    // Worker 0 comes first, and has the fullest report.
    if (!verdict && IsOver(*report) && pod->spec_hash == draft.spec.hash) verdict = std::move(report);
  }
  if (!verdict && live && IsOver(*live)) verdict = *live;

  if (verdict) {
    MergeProgress(draft, *verdict);
    if (verdict->state == JobState::kSucceeded) {
      draft.Finish(api::kSucceeded, {"", "Every rank finished."});
    } else {
      draft.Finish(api::kFailed, {Word(verdict->reason), verdict->message});
    }
  } else if (live) {
    MergeProgress(draft, *live);
  }
}

}  // namespace tender::plan
