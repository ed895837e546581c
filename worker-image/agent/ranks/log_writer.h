// The container's standard output and error. One thread writes both, so lines never interleave, and a
// stalled reader holds up the ranks, as it would without the agent, but never the agent itself.
#pragma once

#include <array>
#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace tender::agent {

enum class Stream { kOut, kErr };

// Any thread may call. While it lives, it also carries the agent's own log.
class LogWriter {
 public:
  LogWriter();
  // Waits until everything has been written.
  ~LogWriter();

  // Takes whole lines, and never blocks. Drops them only if callers go on long after Full.
  void Write(Stream stream, std::string_view lines);
  bool Full() const;

 private:
  size_t QueuedBytes() const { return queued_[0].size() + queued_[1].size(); }
  void Work(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::array<std::string, 2> queued_;
  std::jthread thread_;
};

}  // namespace tender::agent
