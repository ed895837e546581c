// Keeps slow file systems out of an event loop.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "agent/sys/event_loop.h"

namespace tender::agent {

// Destruction waits for the errand in progress and drops the rest.
class Errands {
 public:
  using Reply = std::function<void()>;

  explicit Errands(EventLoop& loop);

  // Runs `errand`, which must not throw, on a background thread after those before it. What it returns then
  // runs in the loop.
  void Run(std::function<Reply()> errand);

 private:
  void Work(const std::stop_token& stop);
  void Deliver();

  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::deque<std::function<Reply()>> errands_;
  std::deque<Reply> replies_;
  Fd wake_;
  EventLoop::Watch watch_;
  std::jthread thread_;
};

}  // namespace tender::agent
