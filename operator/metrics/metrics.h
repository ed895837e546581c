// What /metrics serves.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "operator/metrics/job_metrics.h"

namespace tender::metrics {

// Any thread may call any method.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void CountReconcile(std::chrono::duration<double> time, bool failed);
  // `status` is 0 if no reply came.
  void CountRequest(const std::string& verb, int status);

  struct Work {
    Jobs jobs;
    size_t queue_depth = 0;
  };

  // While one exists, this replica is the leader, and each scrape calls `look`.
  class Leading {
   public:
    Leading(Metrics& metrics, std::function<Work()> look);
    ~Leading();
    Leading(const Leading&) = delete;
    Leading& operator=(const Leading&) = delete;

   private:
    Metrics& metrics_;
  };

  // In Prometheus's text format.
  std::string Scrape();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tender::metrics
