// The models that MakeModel chooses from. Each throws Fatal(kInvalidModel) if it does not fit the data.
#pragma once

#include "trainer/models/model.h"

namespace tender::trainer {

// torchvision's resnet18 or resnet50, channels-last. Grey images are repeated into three channels.
std::unique_ptr<Model> MakeResNet(const ModelConfig& config, const data::SampleLayout& layout,
                                  at::Device device);

// A causal, pre-norm torch.nn.TransformerEncoder between two linear layers, with learned positions.
std::unique_ptr<Model> MakeTransformer(const ModelConfig& config, const data::SampleLayout& layout,
                                       at::Device device);

// The user's TorchScript module, with the weights that it was saved with.
std::unique_ptr<Model> LoadScript(const ModelConfig& config, const data::SampleLayout& layout,
                                  at::Device device);

}  // namespace tender::trainer
