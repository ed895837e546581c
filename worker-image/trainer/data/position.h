// How far training has read, and which part of what follows is one rank's.
#pragma once

#include <cstdint>
#include <string>

namespace tender::trainer::data {

// The same on every rank. All ranks read one order, and have together consumed a prefix of it, so a position
// means the same at any world size and batch size. The end of an epoch still belongs to that epoch.
struct Position {
  int64_t epoch = 0;
  int64_t consumed = 0;

  bool operator==(const Position&) const = default;
};

// For checkpoints. Parsing throws Fatal(kCheckpointMismatch).
std::string Encode(const Position& position);
Position ParsePosition(const std::string& text);

// One rank's part of the batch that all ranks take next.
struct Share {
  int64_t first = 0;  // In the epoch's order.
  int64_t count = 0;
  int64_t global_count = 0;
};

// What is left at an epoch's end is split evenly, so no sample is dropped or repeated.
Share NextShare(int64_t samples, int64_t consumed, int64_t batch_size, int rank, int world_size);

}  // namespace tender::trainer::data
