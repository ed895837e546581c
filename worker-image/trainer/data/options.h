// The `data:` block of the configuration.
#pragma once

#include <string>

#include "trainer/config/section.h"

namespace tender::trainer::data {

struct Options {
  std::string format = "auto";
  bool shuffle = true;
};

// Throws Fatal(kInvalidConfig).
Options ParseOptions(Section section);

}  // namespace tender::trainer::data
