// Threads that share out numbered tasks.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace tender::trainer::data {

// For work that waits on a disk: enough requests at once to hide a network's latency.
inline constexpr int kDiskThreads = 16;

// One thread at a time may call, and counts as one of the crew.
class Crew {
 public:
  explicit Crew(int threads);

  // Calls `task` with each number below `count`, and waits for all. After an exception no further task
  // starts, and it is thrown here.
  void Run(int64_t count, const std::function<void(int64_t)>& task);

 private:
  void Work(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::condition_variable idle_;
  const std::function<void(int64_t)>* task_ = nullptr;
  int64_t next_ = 0;
  int64_t count_ = 0;
  int busy_ = 0;
  std::exception_ptr error_;
  std::vector<std::jthread> threads_;
};

}  // namespace tender::trainer::data
