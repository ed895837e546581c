#include "trainer/cuda/feed.h"

#include <ATen/cuda/CUDAEvent.h>
#include <ATen/ops/tensor.h>
#include <c10/cuda/CUDAGuard.h>

#include "trainer/cuda/convert.h"

namespace tender::trainer {
namespace {

class GpuFeed : public Feed {
 public:
  GpuFeed(const data::SampleLayout& layout, int64_t batch_size, c10::cuda::CUDAStream compute)
      : Feed(layout, batch_size, at::TensorOptions().pinned_memory(true), compute.device()),
        layout_(layout),
        compute_(compute),
        side_(c10::cuda::getStreamFromPool(/*isHighPriority=*/true, compute.device_index())),
        mean_(at::tensor(at::ArrayRef<float>(layout.mean)).to(compute.device())),
        stddev_(at::tensor(at::ArrayRef<float>(layout.stddev)).to(compute.device())),
        slots_(Feed::slots()) {
    for (size_t i = 0; i < slots_.size(); ++i)
      slots_[i].narrow = filled(static_cast<int>(i)).inputs.to(compute.device());
    compute_.synchronize();  // The side stream must not overtake the making of these tensors.
  }

  // Waiting here, on the loader's thread, means that the pinned slot is free again and that the compute
  // stream never has to wait for a batch that Next() has handed out.
  void Filled(int slot, int64_t count) override {
    if (count == 0) return;
    const c10::cuda::CUDAGuard guard(side_.device_index());
    Slot& state = slots_[slot];
    Upload(state.narrow, inputs(slot), count * layout_.input_bytes());
    state.released.block(side_);
    Upload(tensors(slot).targets, targets(slot), count * layout_.target_bytes());
    C10_CUDA_CHECK(LaunchConversion({.element_bytes = state.narrow.element_size(),
                                     .inputs = state.narrow.data_ptr(),
                                     .outputs = tensors(slot).inputs.data_ptr<float>(),
                                     .elements = count * layout_.input_elements(),
                                     .channels = mean_.numel(),
                                     .mean = mean_.data_ptr<float>(),
                                     .stddev = stddev_.data_ptr<float>()},
                                    side_));
    state.converted.record(side_);
    state.converted.synchronize();
  }

  void Release(int slot) override { slots_[slot].released.record(compute_); }

 private:
  struct Slot {
    at::Tensor narrow;
    at::cuda::CUDAEvent released;
    at::cuda::CUDAEvent converted{cudaEventDisableTiming |
                                  cudaEventBlockingSync};  // Sleeps, and does not spin.
  };

  void Upload(const at::Tensor& to, const std::byte* from, int64_t size_bytes) const {
    C10_CUDA_CHECK(cudaMemcpyAsync(to.data_ptr(), from, size_bytes, cudaMemcpyHostToDevice, side_));
  }

  const data::SampleLayout layout_;
  c10::cuda::CUDAStream compute_;
  c10::cuda::CUDAStream side_;
  at::Tensor mean_;
  at::Tensor stddev_;
  std::vector<Slot> slots_;
};

}  // namespace

std::unique_ptr<Feed> MakeGpuFeed(const data::SampleLayout& layout, int64_t batch_size,
                                  c10::cuda::CUDAStream compute) {
  return std::make_unique<GpuFeed>(layout, batch_size, compute);
}

}  // namespace tender::trainer
