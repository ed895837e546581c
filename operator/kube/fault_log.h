// Logs a fault when it begins and when it ends, however often it is retried in between.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "operator/kube/client.h"

namespace tender::kube {

// For one thread at a time.
class FaultLog {
 public:
  // `task` completes "cannot ...", as "watch /api/v1/pods" does.
  explicit FaultLog(std::string task) : task_(std::move(task)) {}

  // A different status counts as a new fault.
  void Failed(const Response& response);
  void Succeeded();

 private:
  std::string task_;
  std::optional<int> status_;
};

}  // namespace tender::kube
