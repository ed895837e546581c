// Kubernetes timestamps.
#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace tender::api {

using Time = std::chrono::system_clock::time_point;

// RFC 3339 in UTC, cut to the second.
std::string FormatTime(Time time);
// Nothing for an empty or malformed text.
std::optional<Time> ParseTime(const std::string& text);

}  // namespace tender::api
