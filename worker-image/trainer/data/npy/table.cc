#include "trainer/data/npy/table.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace tender::trainer::data {
namespace {

struct Half {
  uint16_t bits;

  explicit operator float() const {
    const uint32_t magnitude = bits & 0x7fffU;
    const auto finite = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude << 13) * 0x1p112F);
    return std::bit_cast<float>(finite | (magnitude >= 0x7c00 ? 0x7f800000U : 0) | (bits & 0x8000U) << 16);
  }
};

struct Bool {
  uint8_t byte;

  explicit operator float() const { return byte != 0 ? 1 : 0; }
};

template <class Stored, bool kSwapped, class Out>
void CopyRun(const std::byte* __restrict from, int64_t step, int64_t count, Out* __restrict out) {
  for (int64_t i = 0; i < count; ++i) {
    const std::byte* bytes = from + i * step * static_cast<int64_t>(sizeof(Stored));
    std::array<std::byte, sizeof(Stored)> reversed{};
    if constexpr (kSwapped) {
      std::reverse_copy(bytes, bytes + sizeof(Stored), reversed.begin());
      bytes = reversed.data();
    }
    Stored value{};
    std::memcpy(&value, bytes, sizeof value);
    out[i] = static_cast<Out>(value);
  }
}

template <class Stored, bool kSwapped, class Out>
void CopyRows(const Table& table, Range rows, std::span<const Range> columns, Out* out) {
  const NpyHeader& header = *table.header;
  const int64_t row_step = header.fortran_order ? 1 : header.columns;
  const int64_t column_step = header.fortran_order ? table.rows.size() : 1;
  const auto at = [&](int64_t row, int64_t column) {
    return table.values + ((row - table.rows.begin) * row_step + column * column_step) * sizeof(Stored);
  };
  if (!header.fortran_order && columns.size() == 1 && columns[0].size() == header.columns) {
    return CopyRun<Stored, kSwapped>(at(rows.begin, 0), 1, rows.size() * header.columns, out);
  }
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (const Range& run : columns) {
      CopyRun<Stored, kSwapped>(at(row, run.begin), column_step, run.size(), out);
      out += run.size();
    }
  }
}

template <class Stored, class Out>
void Copy(const Table& table, Range rows, std::span<const Range> columns, Out* out) {
  if (sizeof(Stored) > 1 && table.header->type.swapped) {
    CopyRows<Stored, (sizeof(Stored) > 1)>(table, rows, columns, out);
  } else {
    CopyRows<Stored, false>(table, rows, columns, out);
  }
}

using Copier = void (*)(const Table&, Range, std::span<const Range>, float*);

Copier ChooseCopier(const NpyType& type) {
  using BySize = std::array<Copier, 4>;
  static constexpr BySize kFloats = {nullptr, Copy<Half>, Copy<float>, Copy<double>};
  static constexpr BySize kSigned = {Copy<int8_t>, Copy<int16_t>, Copy<int32_t>, Copy<int64_t>};
  static constexpr BySize kUnsigned = {Copy<uint8_t>, Copy<uint16_t>, Copy<uint32_t>, Copy<uint64_t>};
  if (type.kind == 'b') return Copy<Bool>;
  return (type.kind == 'f'   ? kFloats
          : type.kind == 'i' ? kSigned
                             : kUnsigned)[std::countr_zero(type.size_bytes)];
}

}  // namespace

void CopyAsFloat32(const Table& table, Range rows, std::span<const Range> columns, float* out) {
  ChooseCopier(table.header->type)(table, rows, columns, out);
}

void CopyAsFloat16(const Table& table, Range rows, std::span<const Range> columns, uint16_t* out) {
  Copy<uint16_t>(table, rows, columns, out);
}

}  // namespace tender::trainer::data
