// The format of MNIST and its kin.
#pragma once

#include <string>

#include "trainer/data/dataset.h"
#include "trainer/data/options.h"
#include "trainer/data/peers.h"

namespace tender::trainer::data {

// Whether the folder has any of the files that OpenIdx reads.
bool HoldsIdx(const std::string& dir);

// Opens train-images-idx3-ubyte and train-labels-idx1-ubyte, each plain or gzipped. The t10k pair, if
// present, is the test split. Throws Fatal(kInvalidData).
Found OpenIdx(const std::string& dir, const Options& options, const Peers& peers, int64_t memory_bytes);

}  // namespace tender::trainer::data
