#include "agent/mirror/shelf.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "agent/mirror/commit.h"

namespace tender::agent {
namespace {

using protocol::BucketRecord;

constexpr int kTriesToDelete = 3;
constexpr std::chrono::seconds kOwnerEvery{30};

bool IsUnpublished(const FileIndex::value_type& named) {
  return !named.second.version.empty() && !named.second.lost;
}

}  // namespace

Shelf::Shelf(EventLoop& loop, const protocol::WorkerConfig& config, std::function<void()> on_change)
    : config_(config),
      on_change_(std::move(on_change)),
      tree_(record_, config.checkpoint->dir),
      archive_(*config.checkpoint, stop_.get_token()),
      errands_(loop) {}

void Shelf::Run(Setback& setback, std::function<void(Archive&)> work, std::function<void()> then, Time now) {
  busy_since_ = now;
  tidying_ = &setback == &tidy_setback_;
  errands_.Run([this, &setback, work = std::move(work), then = std::move(then)] {
    bool taken = false;
    std::optional<StoreError> error;
    try {
      work(archive_);
    } catch (const FolderTaken&) {
      taken = true;
    } catch (const StoreError& thrown) {
      error = thrown;
    } catch (const std::exception& thrown) {
      error = StoreError(thrown.what());
    }
    return [this, &setback, then, taken, error] {
      busy_since_.reset();
      taken_ |= taken;
      if (taken) unsaved_.reset();
      error ? setback.Note(*error, Clock::now()) : setback.Clear();
      if (!taken && !error) then();
      on_change_();
      just_checked_ = false;
    };
  });
}

void Shelf::Step(Time now) {
  if (!unsaved_ || busy_since_ || setback_.Holds(now)) return;
  unsaved_->history = record_.history;
  Run(
      setback_, [next = *unsaved_](Archive& archive) { archive.Write(next); },
      [this] {
        saved_history_ = std::exchange(unsaved_->history, record_.history);
        record_ = *std::exchange(unsaved_, std::nullopt);
        checked_at_ = Clock::now();
      },
      now);
}

void Shelf::Save(BucketRecord next, Time now) {
  unsaved_ = std::move(next);
  Step(now);
}

std::optional<AttemptPlan> Shelf::Plan(int64_t roster, Time now) {
  if (!Ready(now)) return std::nullopt;
  if (planned_ && planned_->first != roster) {
    planned_.reset();
    if (!claimed_roster_) folder_.reset();
  }
  const bool held = claimed_roster_ == roster && !taken_;
  if (!folder_) {
    Open(now);
    return std::nullopt;
  }
  if (!planned_ && !held && !owner_read_) {
    const auto owner = std::make_shared<std::string>();
    Run(
        setback_, [owner](Archive& archive) { *owner = archive.ReadOwner(); },
        [this, owner] {
          record_.owner = *owner;
          owner_read_ = true;
        },
        now);
    return std::nullopt;
  }
  if (!planned_) planned_.emplace(roster, folder_->Plan({.roster = roster}, now));
  owner_read_ = false;
  const AttemptPlan& plan = planned_->second;
  if (held || plan.refusal || plan.superseded || plan.delay)
    return std::exchange(planned_, std::nullopt)->second;
  Claim(roster, now);
  return std::nullopt;
}

void Shelf::Open(Time now) {
  const auto found = std::make_shared<BucketRecord>();
  Run(
      setback_, [found](Archive& archive) { *found = archive.Open(); },
      [this, found] {
        record_ = std::move(*found);
        folder_.emplace(*config_.checkpoint, config_.job_uid, tree_);
        owner_read_ = true;
      },
      now);
}

void Shelf::Claim(int64_t roster, Time now) {
  const auto claimed = std::make_shared<bool>();
  Run(
      setback_, [claimed, record = record_](Archive& archive) { *claimed = archive.Claim(record); },
      [this, claimed, roster] {
        if (!*claimed) {
          planned_.reset();
          return folder_.reset();
        }
        claimed_roster_ = roster;
        taken_ = false;
        saved_history_ = record_.history;
        checked_at_ = Clock::now();
      },
      now);
}

void Shelf::Correct(const MirroredFiles& files) {
  for (const MirroredFile& file : files) {
    const auto found = record_.files.find(file.name);
    if (found == record_.files.end()) continue;
    found->second.lost = file.lost;
    found->second.cut_short = file.cut_short;
  }
  // The old one reads a file's ends only once.
  folder_.emplace(*config_.checkpoint, config_.job_uid, tree_);
}

bool Shelf::SaveHistory(Time now) {
  if (saved_history_ == record_.history) return false;
  Save(record_, now);
  return true;
}

void Shelf::WatchOwner(Time now) {
  if (now >= checked_at_ + kOwnerEvery) CheckOwner(now);
}

void Shelf::CheckOwner(Time now) {
  Run(
      setback_, [](Archive& archive) { archive.CheckOwner(); },
      [this] {
        checked_at_ = Clock::now();
        just_checked_ = true;
      },
      now);
}

bool Shelf::Tidy(Time now) {
  if (tidy_setback_.Holds(now)) return false;
  MirroredFiles unpublished;
  for (const auto& named : record_.files) {
    if (IsUnpublished(named)) unpublished.push_back(named.second);
  }
  if (!unpublished.empty()) {
    Run(
        tidy_setback_, [unpublished](Archive& archive) { archive.Publish(unpublished); },
        [this, unpublished] {
          FileIndex files = record_.files;
          for (const MirroredFile& file : unpublished) files.at(file.name).version.clear();
          Save(WithFiles(record_, std::move(files)), Clock::now());
        },
        now);
  } else if (!record_.garbage.empty()) {
    Run(
        tidy_setback_, [garbage = record_.garbage](Archive& archive) { archive.Delete(garbage); },
        [this] { record_.garbage.clear(); }, now);
  }
  return busy_since_.has_value();
}

bool Shelf::IsTidy() const {
  return std::ranges::none_of(record_.files, IsUnpublished) &&
         (record_.garbage.empty() || tidy_setback_.Failures() >= kTriesToDelete);
}

void Shelf::Spare(const std::string& object) { std::erase(record_.garbage, object); }

std::string Shelf::Fault(Time now) const {
  constexpr std::chrono::seconds kPatience{20};
  if (std::string fault = setback_.Message(); !fault.empty()) return fault;
  if (busy_since_ && !tidying_ && now > *busy_since_ + kPatience)
    return config_.checkpoint->url + " does not answer";
  return tidy_setback_.Message();
}

}  // namespace tender::agent
