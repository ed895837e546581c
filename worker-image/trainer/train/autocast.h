#pragma once

#include <ATen/autocast_mode.h>

#include "trainer/config/config.h"

namespace tender::trainer {

// `with torch.autocast(...)`, for as long as it lives.
class Autocast {
 public:
  Autocast(at::DeviceType device, Precision precision) : device_(device) {
    if (precision == Precision::kFp32) return;
    at::autocast::set_autocast_dtype(device, precision == Precision::kBf16 ? at::kBFloat16 : at::kHalf);
    at::autocast::set_autocast_enabled(device, true);
  }
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast() {
    at::autocast::set_autocast_enabled(device_, false);
    at::autocast::clear_cache();  // It holds casts of weights that are about to change.
  }

 private:
  at::DeviceType device_;
};

}  // namespace tender::trainer
