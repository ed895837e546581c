// Samples by index, written into the caller's memory. Nothing in data/ knows LibTorch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "trainer/data/options.h"

namespace tender::trainer::data {

enum class ElementType { kUint8, kFloat16, kFloat32 };

// What every sample of a dataset looks like. Inputs stay in their narrow type until they reach the device,
// which makes them float32: bytes are divided by 255, and then all types become (x - mean) / stddev.
struct SampleLayout {
  ElementType input_type = ElementType::kUint8;
  // {height, width, channels} for an image, {steps, columns} for a window.
  std::vector<int64_t> input_shape;
  // One of each for every index of the last dimension, or both empty.
  std::vector<float> mean;
  std::vector<float> stddev;
  // With classes, a target is one int64 below that number. Without, it is float32s of `target_shape`.
  int64_t classes = 0;
  std::vector<int64_t> target_shape;

  bool is_image() const { return input_shape.size() == 3; }
  int64_t input_elements() const;
  int64_t target_elements() const;
  int64_t input_bytes() const;
  int64_t target_bytes() const;
};

class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual const SampleLayout& layout() const = 0;
  virtual int64_t size() const = 0;
  // Writes one sample. Any augmentation is a function of `seed` alone, so that a resumed run sees the same
  // bytes. Any thread may call. Throws Fatal(kInvalidData), naming the file.
  virtual void Read(int64_t index, uint64_t seed, std::byte* input, std::byte* target) const = 0;
};

struct Splits {
  std::unique_ptr<Dataset> train;       // Never empty.
  std::unique_ptr<Dataset> validation;  // May be null. It has the layout of `train`.
  std::string validation_name = "validation";
};

// Throws Fatal(kInvalidData).
Splits OpenDataset(const std::filesystem::path& dir, const Options& options);

}  // namespace tender::trainer::data
