// Periodic work beside a long task.
#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace tender::agent {

// Calls `tick` after each `period`, on a thread of its own, until the result is destroyed. `tick` must not
// throw.
std::jthread Every(std::chrono::milliseconds period, std::function<void()> tick);

}  // namespace tender::agent
