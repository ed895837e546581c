// The agent logs through spdlog::info and its kin, and formats with fmt::format.
#pragma once

#include <spdlog/spdlog.h>

#include <functional>
#include <string_view>

namespace tender::agent {

// Sends each line, labelled "[tender]" and with its newline, to `write`, one call at a time. The default
// writes to standard error. Call it while no other thread logs.
void SetUpLogging(std::function<void(std::string_view)> write = nullptr);

}  // namespace tender::agent
