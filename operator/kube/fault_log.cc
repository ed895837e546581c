#include "operator/kube/fault_log.h"

#include <spdlog/spdlog.h>

namespace tender::kube {

void FaultLog::Failed(const Response& response) {
  if (status_ != response.status) spdlog::warn("cannot {}, and will keep trying: {}", task_, response.error);
  status_ = response.status;
}

void FaultLog::Succeeded() {
  if (status_) spdlog::info("can {} again", task_);
  status_.reset();
}

}  // namespace tender::kube
