// The format of MNIST and its kin.
#pragma once

#include <filesystem>

#include "trainer/data/dataset.h"

namespace tender::trainer::data {

// Reads train-images-idx3-ubyte and train-labels-idx1-ubyte, each plain or gzipped, into memory. The t10k
// pair, if present, is the test split. Throws Fatal(kInvalidData).
Splits OpenIdx(const std::filesystem::path& dir);

}  // namespace tender::trainer::data
