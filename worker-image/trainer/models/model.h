// A network as a function and its named tensors. Built on ATen alone, which compiles in a third of the time
// that torch::nn takes.
#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <string>
#include <vector>

#include "trainer/config/config.h"
#include "trainer/data/dataset.h"

namespace tender::trainer {

struct NamedTensor {
  std::string name;
  at::Tensor tensor;
};

class Model {
 public:
  virtual ~Model() = default;

  // Takes float32 [batch, channels, height, width] or [batch, steps, columns]. Returns a score for each
  // class, or a value for each element of the target.
  virtual at::Tensor Forward(const at::Tensor& inputs, bool training) = 0;

  // Parameters and buffers, named and ordered as in the PyTorch model's state dict. All are dense.
  const std::vector<NamedTensor>& state() const { return state_; }
  // Whether a training step's result can depend on the buffers. Batch norm only writes to its own.
  virtual bool ReadsBuffersInTraining() const { return false; }

  // Those that are trained, each once however many names it has; and those that Forward() may change. A
  // frozen parameter is neither.
  std::vector<at::Tensor> Parameters() const;
  const std::vector<at::Tensor>& Buffers() const { return buffers_; }
  std::vector<at::Tensor> CopyBuffers() const;
  void RestoreBuffers(const std::vector<at::Tensor>& copies);

 protected:
  struct Linear {
    at::Tensor weight;
    at::Tensor bias;
    at::Tensor operator()(const at::Tensor& inputs) const;
  };

  explicit Model(at::Device device) : device_(device) {}

  // Each takes a tensor's first value from the CPU, so that a seed gives the same weights on every device.
  at::Tensor AddState(const std::string& name, const at::Tensor& value);
  at::Tensor AddParameter(const std::string& name, const at::Tensor& value);
  at::Tensor AddBuffer(const std::string& name, const at::Tensor& value);
  // Initialised as torch.nn.Linear is.
  Linear AddLinear(const std::string& name, int64_t inputs, int64_t outputs);

 private:
  at::Device device_;
  std::vector<NamedTensor> state_;
  std::vector<at::Tensor> buffers_;
};

// How many values a model gives for one sample.
inline int64_t OutputCount(const data::SampleLayout& layout) {
  return layout.classes > 0 ? layout.classes : layout.target_elements();
}

// Draws the first weights from the CPU's generator. Throws Fatal(kInvalidModel).
std::unique_ptr<Model> MakeModel(const ModelConfig& config, const data::SampleLayout& layout,
                                 at::Device device);

}  // namespace tender::trainer
