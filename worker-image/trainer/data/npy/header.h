// The header of a .npy file, versions 1.0 to 3.0.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tender::trainer::data {

struct NpyType {
  char kind = 'f';  // As NumPy names them: f, i, u or b.
  uint8_t size_bytes = 4;
  bool swapped = false;  // Its byte order is not this machine's.
};

// A table of numbers. An array of one dimension is a single column.
struct NpyHeader {
  NpyType type;
  bool fortran_order = false;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t data_offset = 0;

  int64_t row_bytes() const { return columns * type.size_bytes; }
  int64_t file_bytes() const { return data_offset + rows * row_bytes(); }
};

// How long the header is, at most 64 KiB, from a file's first 12 bytes. Both throw Malformed.
int64_t NpyHeaderBytes(std::span<const std::byte> start);
NpyHeader ParseNpyHeader(std::span<const std::byte> start);

}  // namespace tender::trainer::data
