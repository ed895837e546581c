#include "operator/api/job.h"

#include "operator/api/enum_names.h"
#include "operator/api/json_access.h"
#include "operator/api/names.h"
#include "operator/api/stored_ledger.h"
#include "protocol/dataset_fields.h"
#include "protocol/queue_names.h"
#include "protocol/reasons.h"
#include "protocol/report_fields.h"

namespace tender::api {

template <class V>
void Fields(V& v, Condition& c) {
  v("type", c.type);
  v("status", c.status);
  v("reason", c.reason);
  v("message", c.message);
  v("lastTransitionTime", c.last_transition_time);
}

template <class V>
void Fields(V& v, LastFailure& f) {
  Fields(v, f.cause);
  v("node", f.node);
  v.UnlessDefault("beforeStart", f.before_start);
}

template <class V>
void Fields(V& v, DatasetStatus& d) {
  v("name", d.name);
  Fields(v, d.measured);
  v("staging", d.staging);
  v("stagingExplanation", d.staging_explanation);
  v("stagedPercent", d.staged.percent);
  v("copiedBytes", d.staged.copied_bytes);
  v("peerBytes", d.staged.peer_bytes);
  v("bytesPerSecond", d.staged.bytes_per_second);
  v("remainingSeconds", d.staged.remaining_seconds);
}

template <class V>
void Fields(V& v, MemoryStatus& m) {
  v("request", m.request);
  v("limit", m.limit);
  v("shared", m.shared);
  v("cpuRequest", m.cpu_request);
  v("cpuLimit", m.cpu_limit);
  v("mode", m.mode);
  v("explanation", m.explanation);
}

template <class V>
void Fields(V& v, Bottleneck& b) {
  v("verdict", b.verdict);
  v("message", b.message);
  v("since", b.since);
}

template <class V>
void Fields(V& v, Goodput& g) {
  v("percent", g.percent);
  v("trainingSeconds", g.training_seconds);
  v("queueSeconds", g.queue_seconds);
  v("stagingSeconds", g.staging_seconds);
  v("startupSeconds", g.startup_seconds);
  v("restartSeconds", g.restart_seconds);
  v("redoneSeconds", g.redone_seconds);
}

template <class V>
void Fields(V& v, PhasePercent& p) {
  v("data", p.data);
  v("forward", p.forward);
  v("backward", p.backward);
  v("sync", p.sync);
  v("optimizer", p.optimizer);
}

template <class V>
void Fields(V& v, WorkerStatus& w) {
  v("index", w.index);
  v("node", w.node);
  v("rank", w.rank);
  v("stepSeconds", w.step_seconds);
  v("phasePercent", w.phase_percent);
  v("gpuPercent", w.gpu_percent);
}

template <class V>
void Fields(V& v, Display& d) {
  v("ready", d.ready);
  v("step", d.step);
  v("samplesPerSecond", d.samples_per_second);
  v("reason", d.reason);
  v("avoided", d.avoided);
}

template <class V>
void Fields(V& v, AvoidedNode& a) {
  v("node", a.node);
  Fields(v, a.cause);
  v("since", a.since);
}

// All but the ledger.
template <class V>
void Fields(V& v, JobStatus& s) {
  v("observedGeneration", s.observed_generation);
  v("phase", s.phase);
  v("reason", s.reason);
  v("message", s.message);
  v("about", s.about);
  v("conditions", s.conditions);
  v("startTime", s.start_time);
  v("completionTime", s.completion_time);
  v("agentImage", s.agent_image);
  v("readyWorkers", s.ready_workers);
  v("activeWorkers", s.active_workers);
  v("readySpares", s.ready_spares);
  v("avoidedNodes", s.avoided_nodes);
  v("attempt", s.attempt);
  v("restarts", s.restarts);
  v("failures", s.failures);
  v("disruptions", s.disruptions);
  v("lastFailure", s.last_failure);
  v("datasets", s.datasets);
  v("memory", s.memory);
  v("progress", s.progress);
  v("checkpoint", s.checkpoint);
  v("bottleneck", s.bottleneck);
  v("goodput", s.goodput);
  v("workers", s.workers);
  v("display", s.display);
}

namespace {

// Release 0.1.0 kept these only in the phase.
void Upgrade(JobStatus& status) {
  Run& run = status.ledger.run;
  if (run.build) return;
  run.trained = !run.spec_hash.empty() && (status.phase == kRunning || status.phase == kRestarting);
  if (status.phase == kSucceeded) run.outcome = Outcome::kSucceeded;
  if (status.phase == kFailed) run.outcome = Outcome::kFailed;
  status.ledger.time.use = UseOfTime(status);
}

void ReadStatus(const Json& json, Job& job) {
  protocol::ReadJson(json, job.status, "status");
  job.ledger_surplus = ReadLedger(At(json, "ledger"), job.status.ledger);
  Upgrade(job.status);
}

}  // namespace

TimeUse UseOfTime(const JobStatus& status) {
  if (status.phase == kMeasuring || status.phase == kStaging) return TimeUse::kStaging;
  if (status.phase == kPending || (status.phase == kRestarting && status.reason == reason::kQueued))
    return TimeUse::kQueue;
  if (status.phase == kRestarting) return TimeUse::kRestarting;
  return status.phase == kRunning ? TimeUse::kRunning : TimeUse::kNone;
}

Job ParseJob(const Json& object, const std::string& gpu_resource) {
  const Json& metadata = At(object, "metadata");
  Job job{.ns = TextAt(metadata, "namespace"),
          .name = TextAt(metadata, "name"),
          .uid = TextAt(metadata, "uid"),
          .resource_version = TextAt(metadata, "resourceVersion"),
          .deleting = !At(metadata, "deletionTimestamp").is_null()};
  protocol::ReadJson(At(metadata, "generation"), job.generation, "metadata.generation");
  if (const Json& status = At(object, "status"); !status.is_null()) ReadStatus(status, job);
  const Run& run = job.status.ledger.run;
  const bool first_release = !run.build || run.build->release == kFirstRelease;
  job.spec = ParseSpec(At(object, "spec"),
                       {job.name, gpu_resource, TextAt(metadata, "labels", protocol::kKueueQueueLabel),
                        first_release ? run.spec_hash : "", job.status.ledger.surroundings});
  return job;
}

std::string EncodeStatusUpdate(const Job& job, const JobStatus& status) {
  Json json = protocol::WriteJson(status);
  json["ledger"] = WriteLedger(status.ledger, job.ledger_surplus);
  return Dump({{"apiVersion", kApiVersion},
               {"kind", kKind},
               {"metadata", {{"name", job.name}, {"resourceVersion", job.resource_version}}},
               {"status", std::move(json)}});
}

}  // namespace tender::api
