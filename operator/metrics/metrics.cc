#include "operator/metrics/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <mutex>
#include <sstream>

namespace tender::metrics {

struct Metrics::State {
  template <class T>
  prometheus::Family<T>& Register(prometheus::detail::Builder<T> builder, const char* name,
                                  const char* help) {
    return builder.Name(name).Help(help).Register(registry);
  }
  prometheus::Family<prometheus::Counter>& Counters(const char* name, const char* help) {
    return Register(prometheus::BuildCounter(), name, help);
  }
  prometheus::Family<prometheus::Gauge>& Gauges(const char* name, const char* help) {
    return Register(prometheus::BuildGauge(), name, help);
  }

  prometheus::Registry registry;
  prometheus::Counter& reconciles =
      Counters("tender_operator_reconciles_total", "Passes over a job.").Add({});
  prometheus::Counter& errors =
      Counters("tender_operator_reconcile_errors_total", "Passes that failed, and are tried again.").Add({});
  prometheus::Histogram& durations =
      Register(prometheus::BuildHistogram(), "tender_operator_reconcile_duration_seconds",
               "The time of a pass, with its API requests.")
          .Add({}, prometheus::Histogram::BucketBoundaries{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60});
  prometheus::Family<prometheus::Counter>& requests =
      Counters("tender_operator_api_requests_total", "Requests to the API server. Code 0 means no reply.");
  prometheus::Gauge& queue_depth =
      Gauges("tender_operator_queue_depth", "Jobs that wait for a pass.").Add({});
  prometheus::Gauge& leader =
      Gauges("tender_operator_leader", "1 on the replica that runs the jobs.").Add({});

  std::mutex mutex;  // Held while `look` is called or changed.
  std::function<Work()> look;
};

Metrics::Metrics() : state_(std::make_unique<State>()) {
  state_->Gauges("tender_operator_build_info", "1 for the operator's version.")
      .Add({{"version", TENDER_VERSION}})
      .Set(1);
}

Metrics::~Metrics() = default;

void Metrics::CountReconcile(std::chrono::duration<double> time, bool failed) {
  state_->reconciles.Increment();
  state_->durations.Observe(time.count());
  if (failed) state_->errors.Increment();
}

void Metrics::CountRequest(const std::string& verb, int status) {
  state_->requests.Add({{"verb", verb}, {"code", std::to_string(status)}}).Increment();
}

Metrics::Leading::Leading(Metrics& metrics, std::function<Work()> look) : metrics_(metrics) {
  const std::lock_guard lock(metrics_.state_->mutex);
  metrics_.state_->look = std::move(look);
}

Metrics::Leading::~Leading() {
  const std::lock_guard lock(metrics_.state_->mutex);
  metrics_.state_->look = nullptr;
}

std::string Metrics::Scrape() {
  Work work;
  {
    const std::lock_guard lock(state_->mutex);
    if (state_->look) work = state_->look();
    state_->leader.Set(state_->look ? 1 : 0);
    state_->queue_depth.Set(static_cast<double>(work.queue_depth));
  }
  std::ostringstream text;
  prometheus::TextSerializer().Serialize(text, state_->registry.Collect());
  WriteJobMetrics(work.jobs, text);
  return std::move(text).str();
}

}  // namespace tender::metrics
