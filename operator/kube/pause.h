// Waiting between tries.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <random>
#include <stop_token>

namespace tender::kube {

// Returns early when `stop` is set.
inline void Pause(std::chrono::steady_clock::duration time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
}

// From `time` to half as much again, so that clients which failed together do not return together.
inline std::chrono::milliseconds Jittered(std::chrono::milliseconds time) {
  thread_local std::minstd_rand random(std::random_device{}());
  return time + time * std::uniform_int_distribution(0, 500)(random) / 1000;
}

}  // namespace tender::kube
