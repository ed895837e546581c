#include <cuda_fp16.h>

#include "trainer/cuda/convert.h"

namespace tender::trainer {
namespace {

constexpr int kThreadsPerBlock = 256;

// True division rounds as the CPU does.
__device__ float Widen(uint8_t value) { return static_cast<float>(value) / 255; }
__device__ float Widen(__half value) { return __half2float(value); }
__device__ float Widen(float value) { return value; }

// Channels lie last in both buffers, so neighbouring threads touch neighbouring elements.
template <class T>
__global__ void Convert(Conversion c) {
  const int64_t i = int64_t{blockIdx.x} * kThreadsPerBlock + threadIdx.x;
  if (i >= c.elements) return;
  const float value = Widen(static_cast<const T*>(c.inputs)[i]);
  c.outputs[i] = c.channels == 0 ? value : (value - c.mean[i % c.channels]) / c.stddev[i % c.channels];
}

}  // namespace

cudaError_t LaunchConversion(const Conversion& conversion, cudaStream_t stream) {
  const auto kernel = conversion.element_bytes == 1   ? Convert<uint8_t>
                      : conversion.element_bytes == 2 ? Convert<__half>
                                                      : Convert<float>;
  const auto blocks = static_cast<unsigned>((conversion.elements + kThreadsPerBlock - 1) / kThreadsPerBlock);
  kernel<<<blocks, kThreadsPerBlock, 0, stream>>>(conversion);
  return cudaGetLastError();
}

}  // namespace tender::trainer
