// What the bucket holds, as the coordinator knows it, with the same CheckpointFolder on top as a volume has.
// It lives in the event loop, and does one thing at a time to the bucket, on another thread.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "agent/checkpoint/folder.h"
#include "agent/mirror/archive.h"
#include "agent/mirror/index_tree.h"
#include "agent/sys/errands.h"

namespace tender::agent {

class Shelf {
 public:
  // All outlive it. `on_change` runs in the loop whenever something has been done to the bucket.
  Shelf(EventLoop& loop, const protocol::WorkerConfig& config, std::function<void()> on_change);
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;
  ~Shelf() { stop_.request_stop(); }

  // Repeats a write that has failed, since it may have taken effect.
  void Step(Time now);
  // Whether the calls below may start something.
  bool Ready(Time now) const { return !busy_since_ && !unsaved_ && !setback_.Holds(now); }

  // Call until it answers. The folder is then claimed for the roster, unless the plan says why not.
  std::optional<AttemptPlan> Plan(int64_t roster, Time now);
  // A restore has found these files to be lost or cut short.
  void Correct(const MirroredFiles& files);
  // Record() becomes `next` once that is in the bucket.
  void Save(protocol::BucketRecord next, Time now);
  void CheckOwner(Time now);
  // Checks if the last time was long ago.
  void WatchOwner(Time now);
  // Each returns whether it started something.
  bool SaveHistory(Time now);
  bool Tidy(Time now);
  // Every file has its own name, and nothing is left to delete but what the bucket refuses to.
  bool IsTidy() const;

  // An object is about to be uploaded, or will never be listed.
  void Spare(const std::string& object);
  void Discard(const std::string& object) { record_.garbage.push_back(object); }

  const protocol::BucketRecord& Record() const { return record_; }
  // Null until the folder has been claimed.
  CheckpointFolder* Folder() { return claimed_roster_ ? &*folder_ : nullptr; }
  // It has passed to another job or a newer roster.
  bool Taken() const { return taken_; }
  // True only within the `on_change` that follows a check which found the folder still this job's.
  bool JustChecked() const { return just_checked_; }
  // Empty while the bucket works.
  std::string Fault(Time now) const;
  bool Refuses() const { return setback_.Lasting(); }

 private:
  void Run(Setback& setback, std::function<void(Archive&)> work, std::function<void()> then, Time now);
  void Open(Time now);
  void Claim(int64_t roster, Time now);

  const protocol::WorkerConfig& config_;
  std::function<void()> on_change_;
  protocol::BucketRecord record_;
  std::optional<protocol::BucketRecord> unsaved_;
  std::string saved_history_;
  IndexTree tree_;
  std::optional<CheckpointFolder> folder_;

  std::optional<int64_t> claimed_roster_;
  bool owner_read_ = false;
  std::optional<std::pair<int64_t, AttemptPlan>> planned_;  // For a roster, until it is claimed.
  bool taken_ = false;
  Time checked_at_;
  bool just_checked_ = false;

  std::optional<Time> busy_since_;
  bool tidying_ = false;
  Setback setback_;
  Setback tidy_setback_;
  std::stop_source stop_;
  Archive archive_;  // Only for `errands_`.
  Errands errands_;
};

}  // namespace tender::agent
