// Kubernetes quantities, such as "4Gi" and "250m".
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tender::api {

inline constexpr int64_t kKi = 1024;
inline constexpr int64_t kMi = 1024 * kKi;
inline constexpr int64_t kGi = 1024 * kMi;

// Both round up, and give nothing for a text that is malformed, negative or beyond 2^62.
std::optional<int64_t> ParseQuantity(const std::string& text);
std::optional<int64_t> ParseMillis(const std::string& text);

// Exact, in the largest binary unit that divides it.
std::string FormatQuantity(int64_t bytes);
std::string FormatMillis(int64_t millis);
// For people: "1.5Gi", rounded.
std::string FormatSize(int64_t bytes);

}  // namespace tender::api
