// Signals as events of the loop.
#pragma once

#include <functional>

#include "agent/sys/event_loop.h"

namespace tender::agent {

// Holds back the signals that the agent acts on or forwards, until a SignalWatch takes them. Call it first
// of all: the kernel discards a SIGTERM for PID 1 that is neither handled nor blocked.
void BlockSignals();

// Waits for SIGTERM or SIGINT, before there is a loop. Returns whether one came.
bool AwaitTermination(std::chrono::seconds timeout);

class SignalWatch {
 public:
  SignalWatch(EventLoop& loop, std::function<void(int)> on_signal);

 private:
  Fd fd_;
  EventLoop::Watch watch_;
};

}  // namespace tender::agent
