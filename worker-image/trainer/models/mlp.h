#pragma once

#include "trainer/models/model.h"

namespace tender::trainer {

// torch.nn.Sequential(Flatten(), Linear(), ReLU(), ..., Linear()).
class Mlp : public Model {
 public:
  Mlp(const ModelConfig& config, const data::SampleLayout& layout, at::Device device) : Model(device) {
    int64_t width = layout.input_elements();
    std::vector<int64_t> widths = config.hidden;
    widths.push_back(OutputCount(layout));
    for (const int64_t next : widths) {
      layers_.push_back(AddLinear(std::to_string(2 * layers_.size() + 1), width, next));
      width = next;
    }
  }

  at::Tensor Forward(const at::Tensor& inputs, bool /*training*/) override {
    at::Tensor x = inputs.flatten(1);
    for (size_t i = 0; i + 1 < layers_.size(); ++i) x = layers_[i](x).relu_();
    return layers_.back()(x);
  }

 private:
  std::vector<Linear> layers_;
};

}  // namespace tender::trainer
