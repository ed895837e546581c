#include "agent/mirror/uploader.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <random>
#include <ranges>
#include <utility>

#include "agent/mirror/restore_set.h"

namespace tender::agent {
namespace {

using namespace std::chrono_literals;
using Request = protocol::MirrorRequest;

constexpr Millis kLookEvery = 400ms;
constexpr Millis kHistoryEvery = 5s;
constexpr Millis kAbsence = 5s;

bool Holds(const FileIndex& files, const MirroredFile& file) {
  const auto found = files.find(file.name);
  return found != files.end() && found->second.written_ns == file.written_ns &&
         (file.kind != FileKind::kState || found->second.SameAs(file));
}

}  // namespace

Uploader::Uploader(const protocol::CheckpointConfig& config, Shelf& shelf, Crew& crew, int64_t roster,
                   int ranks)
    : config_(config),
      shelf_(shelf),
      crew_(crew),
      roster_(roster),
      activity_{.ranks = ranks},
      snapshots_(shelf.Record().files, crew.Seats(), ranks),
      seats_(crew.Seats()) {}

void Uploader::Hear(int seat, const protocol::MirrorNews& news, Time now) {
  if (finished_ || seats_[seat].lost) return;
  if (news.gave_up) return Lose(seat);
  if (news.scanned) {
    seats_[seat] = {.heard = true, .cramped = news.cramped, .warning = news.warning};
    return snapshots_.Hear(seat, news, now);
  }
  if (news.answers != upload_number_ || awaited_.erase(seat) == 0) return;
  for (const MirroredFile& file : news.done) uploaded_[file.name] = file;
  if (!news.error.empty() && !std::exchange(failed_, true))
    setback_.Note(StoreError(news.error, news.lasting), now);
}

void Uploader::Step(Time now) {
  if (finished_) return;
  if (shelf_.Taken()) return Finish(false);
  FindLost(now);
  if (snapshots_.Step(activity_.step, crew_.NextNumber(), now))
    crew_.SendAll({.kind = Request::Kind::kProbe, .number = crew_.TakeNumber(), .kept = snapshots_.Kept()});
  if (MirroredFiles rotated = snapshots_.TakeRotated(); !rotated.empty())
    crew_.SendAll({.kind = Request::Kind::kDrop, .files = std::move(rotated)});
  if (now >= measure_at_) MeasureLag(now);
  if (!before_ && now >= look_at_) Look(activity_.step, now);
  if (uploading_ && awaited_.empty()) FinishUpload(now);
  if (shelf_.Ready(now)) Work(now);
}

// A worker that is out of reach may come back, so the others wait for it while any of them trains.
void Uploader::FindLost(Time now) {
  const auto is_open = [&](int seat) { return !snapshots_.Closed(seat) && crew_.Absence(seat, now) == 0s; };
  if (!ended_at_ && std::ranges::any_of(std::views::iota(0, crew_.Seats()), is_open)) return;
  for (int seat = 0; seat < crew_.Seats(); ++seat) {
    const bool never_started = ended_at_ && !seats_[seat].heard && now > *ended_at_ + kFarewell;
    if (seats_[seat].lost || (!never_started && crew_.Absence(seat, now) <= (ended_at_ ? 0ms : kAbsence)))
      continue;
    Lose(seat);
  }
}

void Uploader::Lose(int seat) {
  seats_[seat].lost = true;
  snapshots_.Lose(seat);
  awaited_.erase(seat);
}

void Uploader::MeasureLag(Time now) {
  measure_at_ = now + kHeartbeat;
  const int64_t now_ns =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  int64_t oldest_ns = now_ns;
  const int64_t lag_before = lag_seconds_;
  pending_bytes_ = 0;
  for (const auto& [name, file] : snapshots_.Files()) {
    if (file.kind != FileKind::kState || Holds(shelf_.Record().files, file) || IsInScratch(name)) continue;
    pending_bytes_ += file.bytes;
    oldest_ns = std::min(oldest_ns, file.written_ns);
  }
  // A program may give a file any time, so the lag grows only with the clock.
  lag_seconds_ = std::min((now_ns - oldest_ns) / 1'000'000'000, lag_before + 2);
}

void Uploader::Look(std::optional<int64_t> step, Time now) {
  Activity activity = activity_;
  activity.step = step;
  if (whole_ && whole_->last && snapshots_.Succeeded()) activity.state = Activity::State::kSucceeded;
  // One that is in the folder counts when it is in the bucket.
  if (IsWithin(activity.reported_checkpoint, config_.dir)) activity.reported_checkpoint.clear();
  view_ = shelf_.Folder()->Look({roster_, activity}, now);
  look_at_ = now + std::max<Clock::duration>(kLookEvery, 20 * (Clock::now() - now));
}

void Uploader::Work(Time now) {
  if (uploading_) return shelf_.WatchOwner(now);
  if (before_) OnCommit(now);
  if (whole_) {
    CommitTerms terms{whole_->settled, whole_->last, shelf_.Folder()->Contents().FurthestWhole()};
    if (terms_ != terms) {
      protocol::BucketRecord next = NextRecord(shelf_.Record(), whole_files_, terms);
      terms_ = std::move(terms);
      if (next.commit != shelf_.Record().commit) {
        before_ = shelf_.Record().files;
        return shelf_.Save(std::move(next), now);
      }
    }
  }
  // After a failure, the next attempt should not wait for what can be done beside it.
  if (!ended_at_ && shelf_.Tidy(now)) return;
  if (const auto& latest = snapshots_.Latest(); latest && latest->probe != tried_probe_)
    return StartUpload(now);
  if (!snapshots_.Over()) {
    if (now >= history_at_ && shelf_.SaveHistory(now)) history_at_ = now + kHistoryEvery;
    if (shelf_.Ready(now)) shelf_.WatchOwner(now);
    return;
  }
  Look(activity_.step, now);
  if (!ended_at_ && (!shelf_.IsTidy() || shelf_.SaveHistory(now))) return;
  Finish(whole_ && whole_->last && std::ranges::none_of(seats_, &Seat::lost));
}

const MirroredFile* Uploader::Arrived(const MirroredFile& file) const {
  for (const FileIndex* files : {&shelf_.Record().files, &uploaded_}) {
    if (Holds(*files, file)) return &files->at(file.name);
  }
  return file.link.empty() ? nullptr : &file;
}

void Uploader::StartUpload(Time now) {
  if (setback_.Holds(now)) return;
  const std::shared_ptr<Snapshot> snapshot = snapshots_.Latest();
  const FileIndex& stored = shelf_.Record().files;
  const std::string version = fmt::format("{:08x}{:08x}", std::random_device()(), std::random_device()());
  std::map<int, MirroredFiles> parts;
  for (const auto& [name, file] : snapshot->files) {
    if (Arrived(file) != nullptr || seats_.size() <= static_cast<size_t>(file.seat) || seats_[file.seat].lost)
      continue;
    const auto old = stored.find(name);
    const bool in_place =
        old == stored.end() || (file.kind == FileKind::kLog && old->second.kind == FileKind::kLog);
    parts[file.seat].emplace_back(file).version = in_place ? "" : version;
  }
  // A job that has taken the folder saves under the same names.
  if (!parts.empty() && !shelf_.JustChecked()) return shelf_.CheckOwner(now);
  uploading_ = snapshot;
  whole_.reset();
  failed_ = false;
  upload_number_ = crew_.TakeNumber();
  for (auto& [seat, files] : parts) {
    for (const MirroredFile& file : files) {
      Forget(file.name);
      shelf_.Spare(file.name);
      requested_.push_back(file);
    }
    crew_.Send(seat, {.kind = Request::Kind::kUpload, .number = upload_number_, .files = std::move(files)});
    awaited_.insert(seat);
  }
  if (!awaited_.empty()) return;
  FinishUpload(now);
  Work(now);
}

void Uploader::FinishUpload(Time now) {
  const std::shared_ptr<Snapshot> snapshot = std::exchange(uploading_, nullptr);
  for (const MirroredFile& file : std::exchange(requested_, {})) {
    if (!uploaded_.contains(file.name)) Discard(file);
  }
  if (failed_) return;
  setback_.Clear();
  tried_probe_ = snapshot->probe;
  const FileIndex& stored = shelf_.Record().files;
  FileIndex files;
  for (const auto& [name, file] : snapshot->files) {
    if (const MirroredFile* arrived = Arrived(file)) {
      files.emplace(name, *arrived);
    } else if (file.kind == FileKind::kState) {
      return snapshots_.Retake(now);
    } else if (stored.contains(name)) {
      files.emplace(name, stored.at(name));
    }
  }
  std::vector<std::string> outdated;
  for (const auto& [name, file] : uploaded_) {
    if (!files.contains(name)) outdated.push_back(name);
  }
  for (const std::string& name : outdated) Forget(name);
  whole_ = snapshot;
  whole_files_ = std::move(files);
  terms_.reset();
}

void Uploader::OnCommit(Time now) {
  const FileIndex& stored = shelf_.Record().files;
  std::erase_if(uploaded_, [&](const auto& named) { return Holds(stored, named.second); });
  // The second look confirms a checkpoint, at the step at which it was saved.
  for (int looks = 0; looks < 2; ++looks) Look(whole_->step, now);
  measure_at_ = {};
  Request drop{.kind = Request::Kind::kDrop};
  const FileIndex before = *std::exchange(before_, std::nullopt);
  for (const auto& [name, file] : before) {
    if (!stored.contains(name) && file.kind == FileKind::kState) drop.files.push_back(file);
  }
  if (!drop.files.empty()) crew_.SendAll(drop);
  if (std::ranges::none_of(seats_, &Seat::cramped)) return;
  const Catalog& catalog = shelf_.Folder()->Contents();
  drop = {.kind = Request::Kind::kDrop,
          .spare = DivideFiles(stored, config_.dir, catalog.FurthestWhole(), catalog.Torn()).older};
  for (int seat = 0; seat < crew_.Seats(); ++seat) {
    if (seats_[seat].cramped) crew_.Send(seat, drop);
  }
}

// No record will list it.
void Uploader::Discard(const MirroredFile& upload) {
  if (!upload.version.empty() || !shelf_.Record().files.contains(upload.name))
    shelf_.Discard(upload.Object());
}

void Uploader::Forget(const std::string& name) {
  if (const auto upload = uploaded_.extract(name)) Discard(upload.mapped());
}

void Uploader::Finish(bool whole) {
  while (!shelf_.Taken() && !uploaded_.empty()) Forget(std::string(uploaded_.begin()->first));
  crew_.SendAll({.kind = whole ? Request::Kind::kRelease : Request::Kind::kAbandon});
  finished_ = true;
  pending_bytes_ = lag_seconds_ = 0;
}

std::string Uploader::Fault() const {
  if (finished_) return {};
  const auto warned = std::ranges::find_if(seats_, [](const Seat& seat) { return !seat.warning.empty(); });
  return !setback_.Message().empty() || warned == seats_.end() ? setback_.Message() : warned->warning;
}

}  // namespace tender::agent
