// CMake picks the definitions from cuda/gpu.cc or its twin, cuda/no_gpu.cc.
#pragma once

#include <memory>

namespace tender::trainer {

class Device;

bool HasGpu();
// Takes the GPU with this index for the calling thread. Throws Fatal(kNoGpu).
std::unique_ptr<Device> OpenGpu(int local_rank);

}  // namespace tender::trainer
