#pragma once

#include <vector>

#include "trainer/data/loader.h"

namespace tender::trainer::data {

class PlainBuffers : public BatchBuffers {
 public:
  PlainBuffers(const SampleLayout& layout, int64_t batch_size)
      : inputs_(Loader::SlotsWanted(), std::vector<std::byte>(batch_size * layout.input_bytes())),
        targets_(Loader::SlotsWanted(), std::vector<std::byte>(batch_size * layout.target_bytes())) {}

  int slots() const override { return static_cast<int>(inputs_.size()); }
  std::byte* inputs(int slot) override { return inputs_[slot].data(); }
  std::byte* targets(int slot) override { return targets_[slot].data(); }
  void Filled(int /*slot*/, int64_t /*count*/) override {}

 private:
  std::vector<std::vector<std::byte>> inputs_;
  std::vector<std::vector<std::byte>> targets_;
};

}  // namespace tender::trainer::data
