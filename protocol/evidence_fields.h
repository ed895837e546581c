// The JSON keys of Evidence and its parts.
#pragma once

#include "protocol/evidence.h"
#include "protocol/json_fields.h"

namespace tender::protocol {

template <class V>
void Fields(V& v, PhaseShares& e) {
  v("data", e.data);
  v("forward", e.forward);
  v("backward", e.backward);
  v("sync", e.sync);
  v("optimizer", e.optimizer);
}

template <class V>
void Fields(V& v, RankEvidence& e) {
  v("rank", e.rank);
  v("stepSeconds", e.step_seconds);
  v("phases", e.phases);
  v("running", e.running);
  v("ioWait", e.io_wait);
  v("loaderWait", e.loader_wait);
  v("loaderBusy", e.loader_busy);
}

template <class V>
void Fields(V& v, KernelEvidence& e) {
  v("seconds", e.seconds);
  v("memoryLimitBytes", e.memory_limit_bytes);
  v("memoryUsedBytes", e.memory_used_bytes);
  v("shmBytes", e.shm_bytes);
  v("refaultBytes", e.refault_bytes);
  v("readBytes", e.read_bytes);
  v("majorFaults", e.major_faults);
  v("resident", e.resident);
  v("cpuLimitCores", e.cpu_limit_cores);
  v("throttled", e.throttled);
  v("runQueueWait", e.run_queue_wait);
  v("usedCores", e.used_cores);
  v("othersCores", e.others_cores);
  v("ioPressure", e.io_pressure);
  v("memoryPressure", e.memory_pressure);
  v("cpuPressure", e.cpu_pressure);
  v("sentBytes", e.sent_bytes);
  v("gpuBusy", e.gpu_busy);
}

template <class V>
void Fields(V& v, WorkerEvidence& e) {
  v("worker", e.worker);
  v("kernel", e.kernel);
  v("ranks", e.ranks);
  v("stepHistory", e.step_history);
  v("historySeconds", e.history_seconds);
}

template <class V>
void Fields(V& v, Evidence& e) {
  v("reportingWorkers", e.reporting_workers);
  v("workers", e.workers);
}

}  // namespace tender::protocol
