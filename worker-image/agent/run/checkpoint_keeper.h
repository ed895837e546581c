// The checkpoint folder as the event loop uses it: every access happens on another thread, so a stalled
// file server delays neither heartbeats nor signals.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/checkpoint/folder.h"
#include "agent/sys/errands.h"

namespace tender::agent {

class CheckpointKeeper {
 public:
  // With no folder in `config`, every plan is empty and nothing is ever fenced.
  CheckpointKeeper(EventLoop& loop, const protocol::WorkerConfig& config);

  // `then` runs later, in the loop.
  void Plan(const PlanRequest& request, std::function<void(const AttemptPlan&)> then);

  // Starts to follow the folder on behalf of ranks started under `roster`, and forgets what was seen before.
  void Follow(int64_t roster);
  // Call while those ranks run.
  void Tick(Time now);
  bool Fenced() const { return seen_.fenced; }
  // The newest whole checkpoint. Only worker 0 looks for it.
  const std::string& Newest() const { return seen_.newest; }
  // Looks once more, for what the ranks saved as they exited.
  void Refresh();
  bool Refreshing() const { return refreshes_ > 0; }

 private:
  struct Seen {
    bool fenced = false;
    std::string newest;
  };

  void Look(std::function<void()> then);

  bool lists_;
  std::optional<CheckpointFolder> folder_;
  int64_t roster_ = 0;
  int generation_ = 0;
  int refreshes_ = 0;
  Seen seen_;
  Time next_look_;
  Errands errands_;
};

}  // namespace tender::agent
