// A TrainingJob's spec, with defaults applied. crds/trainingjob.yaml describes the fields.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "operator/api/surroundings.h"
#include "protocol/dataset.h"
#include "protocol/queue_names.h"
#include "protocol/roster.h"
#include "protocol/worker_config.h"

namespace tender::api {

inline constexpr char kUsualGpuResource[] = "nvidia.com/gpu";
inline constexpr char kHowToEdit[] =
    "To change the spec, set spec.suspend to true, edit it, and set it back.";

enum class Staging { kAuto, kNode, kPod, kNone };
enum class Placement { kReplicated, kSharded };
enum class MemoryMode { kAuto, kResident, kStreaming };
enum class Launch { kPerProcess, kPerWorker };

struct Dataset {
  std::string name;
  std::string claim_name;
  std::string path;  // Without "." parts or a slash at either end.
  std::string url;
  std::string endpoint;
  std::string region;
  std::string secret_name;
  std::string mount_path;
  Staging staging = Staging::kAuto;
  Placement placement = Placement::kReplicated;
  protocol::ShardBy shard_by = protocol::ShardBy::kFile;
  bool writable = false;
};

struct MemorySpec {
  MemoryMode datasets = MemoryMode::kAuto;
  std::optional<int64_t> per_process_bytes;
  std::optional<int64_t> shared_bytes;
};

struct CheckpointSpec {
  std::string claim_name;
  std::string path;
  std::string url;
  std::string endpoint;
  std::string region;
  std::string secret_name;
  std::string resume = "Auto";
  std::optional<int> every_seconds;
  std::optional<int> every_steps;
  std::optional<int> keep;
  std::string pattern;
  std::vector<std::string> resume_args;
};

struct Toleration {
  std::string key;
  std::string op;
  std::string value;
  std::string effect;
};

struct NodeRequirement {
  std::string key;
  std::string op;
  std::vector<std::string> values;
};

struct NodeTerm {
  std::vector<NodeRequirement> labels;
  std::vector<NodeRequirement> fields;
};

struct Resources {
  std::optional<int64_t> memory_bytes;
  std::optional<int64_t> cpu_millis;
  std::optional<int64_t> scratch_bytes;
};

// `spec.template`, and the parts of it on which decisions depend.
struct PodTemplate {
  std::string json = "{}";
  std::map<std::string, std::string> node_selector;
  std::vector<NodeTerm> node_terms;  // Of the required node affinity. Any one must match.
  std::vector<Toleration> tolerations;
  std::string scheduler_name;
  Resources requests;  // Of the worker container.
  Resources limits;
  Resources sidecar_requests;  // Of all that run beside it.
  // The keys of the resource claims that are the worker's: those that it names, and those that no container
  // does.
  std::vector<std::string> device_claims;
  std::vector<std::string> unnamed_claims;  // The latter, by their names in the pod.
  bool mounts_shm = false;
  bool names_node = false;
  int extra_containers = 0;
  int grace_seconds = 30;
};

struct PythonSpec {
  bool observe = true;
  bool standby = true;
};

// From `spec.scheduling.SCHEDULERQueue`. Both are empty for the default scheduler.
struct Queue {
  std::string scheduler;
  std::string name;
};

struct ClaimUse {
  std::string field;
  std::string name;
};

struct JobSpec {
  int workers = 1;
  std::optional<int> min_workers;
  int spare_workers = 0;
  int gpus_per_worker = 1;
  bool gpus_by_claim = false;
  std::string gpu_resource_name;  // Empty for the operator's default.
  std::optional<int> processes_per_worker;
  std::string env_json = "[]";
  std::string trainer_json;  // Empty for the user's own program.
  std::string image;
  std::vector<std::string> command;
  std::vector<std::string> code_secrets;
  Launch launch = Launch::kPerProcess;
  std::string progress_pattern;
  PythonSpec python;
  bool separate_ranks = false;
  std::vector<Dataset> datasets;
  MemorySpec memory;
  std::optional<CheckpointSpec> checkpoint;
  protocol::RestartSettings restart;
  std::optional<int> node_loss_timeout_seconds;
  std::optional<int> start_timeout_seconds;
  Queue queue;
  bool suspend = false;
  std::optional<int> active_deadline_seconds;
  std::optional<int> ttl_seconds_after_finished;
  PodTemplate pod_template;

  // Of the fields that cannot change in a started job, as the user wrote them.
  std::string hash;
  // See identity.h.
  std::vector<protocol::IdentityPart> identity;
  std::string settings_hash;
  // What is wrong in the parts that the API server cannot check.
  std::optional<protocol::Cause> error;
  // Release 0.1.0 started the job, and its new pods must be like those that run. So intent.h does not apply.
  bool as_written = false;

  int pods() const { return workers + spare_workers; }
  int least_workers() const { return min_workers.value_or(workers); }
  bool seats_move() const { return least_workers() < pods(); }
  int node_loss_seconds() const { return node_loss_timeout_seconds.value_or(30); }
  std::vector<ClaimUse> claims() const;
  int processes() const { return processes_per_worker.value_or(std::max(gpus_per_worker, 1)); }
  bool in_kueue() const { return queue.scheduler == protocol::kKueue; }
  bool built_in() const { return !trainer_json.empty(); }
  int shards(const Dataset& dataset) const { return dataset.placement == Placement::kSharded ? workers : 1; }
};

// What a spec's meaning depends on, beside itself.
struct SpecContext {
  std::string job_name;
  std::string gpu_resource = kUsualGpuResource;  // The operator's default.
  std::string queue_label;                       // Kueue's, on the job.
  std::string first_release_hash;  // Of the spec with which release 0.1.0 started the job, if it did.
  Surroundings surroundings;
};

JobSpec ParseSpec(const nlohmann::json& json, const SpecContext& context);

}  // namespace tender::api
