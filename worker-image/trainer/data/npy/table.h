// Picks columns from a .npy file's rows, and converts them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "trainer/data/npy/header.h"
#include "trainer/data/parts.h"

namespace tender::trainer::data {

// Some rows of a file, in memory, in the file's type and order. It need not be aligned.
struct Table {
  const NpyHeader* header = nullptr;
  Range rows;
  const std::byte* values = nullptr;
};

// Each writes `rows`, numbered as in the file, one after the other, with the given runs of columns.
void CopyAsFloat32(const Table& table, Range rows, std::span<const Range> columns, float* out);
// Only for a table of float16.
void CopyAsFloat16(const Table& table, Range rows, std::span<const Range> columns, uint16_t* out);

}  // namespace tender::trainer::data
