// The GPU's twin of device/convert.h. nvcc reads this as C++17, so it includes none of our headers.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace tender::trainer {

// All pointers are to device memory.
struct Conversion {
  int64_t element_bytes = 1;  // Of an input: 1 for uint8, 2 for float16, 4 for float32.
  const void* inputs = nullptr;
  float* outputs = nullptr;
  int64_t elements = 0;
  int64_t channels = 0;  // The length of `mean` and `stddev`, or 0 not to normalise.
  const float* mean = nullptr;
  const float* stddev = nullptr;
};

// Queues the kernel. `elements` must not be 0.
cudaError_t LaunchConversion(const Conversion& conversion, cudaStream_t stream);

}  // namespace tender::trainer
