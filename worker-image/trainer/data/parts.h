// Cuts a count into parts that differ by at most one, the larger ones first.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tender::trainer::data {

// From `begin` up to, but without, `end`.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool Holds(int64_t value) const { return begin <= value && value < end; }
};

constexpr int64_t DivideUp(int64_t dividend, int64_t divisor) { return (dividend + divisor - 1) / divisor; }

constexpr Range Part(int64_t count, int64_t parts, int64_t part) {
  const int64_t each = count / parts;
  const int64_t extra = count % parts;
  return {part * each + std::min(part, extra), (part + 1) * each + std::min(part + 1, extra)};
}

// The number of the part that holds `item`, which must be below `count`.
constexpr int64_t PartOf(int64_t count, int64_t parts, int64_t item) {
  const int64_t each = count / parts;
  const int64_t extra = count % parts;
  return item < extra * (each + 1) ? item / (each + 1) : (item - extra) / each;
}

}  // namespace tender::trainer::data
