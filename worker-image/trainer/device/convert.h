// Turns a dataset's inputs into the float32s that a model reads, on the CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "trainer/data/dataset.h"

namespace tender::trainer {

// Gives the bits of torchvision's ToTensor and Normalize. Any thread may call.
class Converter {
 public:
  explicit Converter(const data::SampleLayout& layout);

  // Float32 inputs may be converted in place.
  void operator()(const std::byte* inputs, int64_t samples, float* outputs) const;

 private:
  data::ElementType type_;
  int64_t sample_elements_;
  // The constants repeated along a run of elements, so that the loop over them vectorises at any channel
  // count.
  std::vector<float> mean_;
  std::vector<float> stddev_;
};

}  // namespace tender::trainer
