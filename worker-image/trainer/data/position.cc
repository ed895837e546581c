#include "trainer/data/position.h"

#include <algorithm>
#include <sstream>

#include "trainer/fatal.h"

namespace tender::trainer::data {

std::string Encode(const Position& position) {
  return std::to_string(position.epoch) + " " + std::to_string(position.consumed);
}

Position ParsePosition(const std::string& text) {
  Position position;
  std::istringstream words(text);
  if (!(words >> position.epoch >> position.consumed) || position.epoch < 0 || position.consumed < 0) {
    throw Fatal(kCheckpointMismatch, "the checkpoint's data position \"" + text + "\" cannot be read");
  }
  return position;
}

Share NextShare(int64_t samples, int64_t consumed, int64_t batch_size, int rank, int world_size) {
  const int64_t total = std::min(batch_size * world_size, samples - consumed);
  const int64_t each = total / world_size;
  const int64_t extra = total % world_size;
  return {.first = consumed + rank * each + std::min<int64_t>(rank, extra),
          .count = each + (rank < extra ? 1 : 0),
          .global_count = total};
}

}  // namespace tender::trainer::data
