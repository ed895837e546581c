// A short hash that is the same in every release, because pods, status and checkpoint folders store it.
#pragma once

#include <fmt/core.h>
#include <xxhash.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace tender::api {

inline uint64_t Hash(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }
inline std::string Digest(std::string_view text) { return fmt::format("{:016x}", Hash(text)); }

}  // namespace tender::api
