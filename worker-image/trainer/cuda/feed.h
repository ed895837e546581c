#pragma once

#include <c10/cuda/CUDAStream.h>

#include <memory>

#include "trainer/device/device.h"

namespace tender::trainer {

// Slots in pinned memory. They cross to the GPU in their narrow type and become floats there, on a stream of
// their own, while `compute` works on earlier batches.
std::unique_ptr<Feed> MakeGpuFeed(const data::SampleLayout& layout, int64_t batch_size,
                                  c10::cuda::CUDAStream compute);

}  // namespace tender::trainer
