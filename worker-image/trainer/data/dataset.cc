#include "trainer/data/dataset.h"

#include <functional>
#include <numeric>

namespace tender::trainer::data {
namespace {

int64_t Product(const std::vector<int64_t>& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

}  // namespace

int64_t SampleLayout::input_elements() const { return Product(input_shape); }
int64_t SampleLayout::target_elements() const { return Product(target_shape); }
int64_t SampleLayout::target_bytes() const { return classes > 0 ? 8 : 4 * target_elements(); }

int64_t SampleLayout::input_bytes() const {
  return input_elements() * (input_type == ElementType::kUint8     ? 1
                             : input_type == ElementType::kFloat16 ? 2
                                                                   : 4);
}

}  // namespace tender::trainer::data
