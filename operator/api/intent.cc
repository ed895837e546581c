#include "operator/api/intent.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "operator/api/digest.h"
#include "operator/api/json_access.h"
#include "operator/api/names.h"
#include "protocol/launcher.h"
#include "protocol/queue_names.h"
#include "protocol/reasons.h"

namespace tender::api {
namespace {

// Each of these gives a problem in words, or nothing.
using Problem = std::string;

// The kernel starts no program with a longer argument or variable.
constexpr int64_t kMaxTextBytes = 120 * kKi;
// Every pod carries a copy, and the API server keeps them all in memory.
constexpr int64_t kMaxSpecBytes = 256 * kKi;
constexpr int64_t kMaxJobBytes = 128 * kMi;

const Json& Containers(const Json& json) { return At(json, "template", "spec", "containers"); }
const Json& Worker(const Json& json) { return Named(Containers(json), "name", kWorkerContainer); }

int64_t LongestText(const Json& json) {
  if (json.is_string()) return std::ssize(json.get_ref<const std::string&>());
  int64_t longest = 0;
  if (!json.is_structured()) return longest;
  for (const Json& part : json) longest = std::max(longest, LongestText(part));
  return longest;
}

Problem CheckSize(const Json& json, const JobSpec& spec) {
  constexpr char kRemedy[] = "Put large texts in a ConfigMap or a volume, and mount that in spec.template";
  const Json& resume_args = At(json, "checkpoint", "resumeArgs");
  const int64_t longest =
      std::max({LongestText(At(json, "env")), LongestText(At(json, "command")), std::ssize(Dump(resume_args)),
                LongestText(At(Worker(json), "env")), LongestText(At(Worker(json), "args"))});
  if (longest > kMaxTextBytes) {
    return fmt::format("An argument or variable has {}, and a process can be given at most {} in one. {}",
                       FormatSize(longest), FormatSize(kMaxTextBytes), kRemedy);
  }
  const auto bytes =
      static_cast<int64_t>(spec.env_json.size() + spec.pod_template.json.size() + spec.trainer_json.size() +
                           Dump(At(json, "command")).size() + Dump(resume_args).size());
  const int64_t most = std::min(kMaxSpecBytes, kMaxJobBytes / spec.pods());
  if (bytes <= most) return "";
  return fmt::format("spec.env, command and template take {}, and with {} pods the limit is {}. {}",
                     FormatSize(bytes), spec.pods(), FormatSize(most), kRemedy);
}

struct Gpus {
  std::string resource;
  int64_t count = 0;
};

std::vector<Gpus> GpusOf(const Json& container, const std::string& usual) {
  std::vector<Gpus> found;
  for (const char* kind : {"limits", "requests"}) {
    if (!At(container, "resources", kind).is_object()) continue;
    for (const auto& [name, value] : At(container, "resources", kind).items()) {
      const bool gpu = name == usual || name.ends_with("/gpu") || name.starts_with("nvidia.com/gpu.") ||
                       name.starts_with("nvidia.com/mig-");
      const int64_t count = ParseQuantity(QuantityText(value)).value_or(0);
      if (gpu && !value.is_null() && std::ranges::count(found, name, &Gpus::resource) == 0)
        found.push_back({name, count});
    }
  }
  return found;
}

Problem ReadGpus(const Json& json, const std::string& usual, int claimed, JobSpec& spec) {
  constexpr int kMost = 256;
  if (claimed > 0 && !spec.pod_template.device_claims.empty()) {
    spec.gpus_per_worker = std::min(claimed, kMost);
    spec.gpus_by_claim = true;
    spec.hash = Digest(fmt::format("{} {}", spec.hash, claimed));
    return "";
  }
  const std::vector<Gpus> wanted = GpusOf(Worker(json), usual);
  if (wanted.empty()) return "";
  const Gpus& gpus = wanted.front();
  // The API server has turned an absent gpusPerWorker into 1.
  const bool agrees = (spec.gpus_per_worker == 1 || spec.gpus_per_worker == gpus.count) &&
                      (spec.gpu_resource_name.empty() || spec.gpu_resource_name == gpus.resource);
  if (wanted.size() > 1 || !agrees || gpus.count > kMost) {
    return fmt::format(
        "spec.template asks for {} {}, which contradicts spec.gpusPerWorker ({}) or spec.gpuResourceName. "
        "Remove the "
        "GPUs from the template's resources, and set those fields",
        gpus.count, gpus.resource, spec.gpus_per_worker);
  }
  spec.gpus_per_worker = static_cast<int>(gpus.count);
  spec.gpu_resource_name = gpus.resource;
  return "";
}

// It would run beside the worker, and its variables, mounts and GPUs would not reach the program.
Problem CheckMainContainer(const Json& json, const std::string& gpu_resource, const JobSpec& spec) {
  constexpr auto kMainNames =
      std::to_array<std::string_view>({"pytorch", "node", "trainer", "train", "training", "main"});
  if (!Worker(json).is_null()) return "";
  for (const Json& container : Containers(json)) {
    const std::string name = TextAt(container, "name");
    const bool twin = TextAt(container, "image") == spec.image &&
                      (At(container, "command").is_null() ? At(container, "args").is_null()
                                                          : At(container, "command") == At(json, "command"));
    if (twin || std::ranges::count(kMainNames, name) > 0 || !GpusOf(container, gpu_resource).empty()) {
      return fmt::format(
          R"(spec.template's container "{}" would run as a sidecar, and its settings would not reach your program. )"
          R"(Name it "worker", and leave its command to spec.command. If it is meant as a sidecar, also list a )"
          R"(container named "worker")",
          name);
    }
  }
  return "";
}

Problem ReadQueue(const Json& json, const SpecContext& context, JobSpec& spec) {
  // A template cannot take a pod out of the queue that the job names.
  std::string label = context.queue_label;
  for (const std::string& weaker :
       {TextAt(json, "template", "metadata", "labels", protocol::kKueueQueueLabel),
        context.surroundings.default_queue}) {
    if (label.empty() && spec.queue.name.empty()) label = weaker;
  }
  if (!label.empty() && spec.queue.name.empty()) {
    spec.queue = {protocol::kKueue, label};
    spec.hash = Digest(spec.hash + label);
  } else if (!label.empty() && (!spec.in_kueue() || spec.queue.name != label)) {
    return fmt::format(R"(The label {} names the queue "{}", but spec.scheduling names "{}". Remove one)",
                       protocol::kKueueQueueLabel, label, spec.queue.name);
  }
  if (spec.in_kueue() && spec.least_workers() < spec.workers)
    return "Kueue admits a group of one size, so remove spec.minWorkers or the queue";
  return "";
}

Problem ReadLauncher(const Json& json, JobSpec& spec) {
  std::vector<std::string> words = spec.command;
  for (const Json& word : At(Worker(json), "args")) words.push_back(TextAt(word));
  const std::optional<protocol::Launcher> launcher = protocol::FindLauncher(words);
  if (!launcher) return "";
  if (!spec.processes_per_worker) spec.processes_per_worker = launcher->Processes();
  if (TextAt(json, "launch") == "PerProcess" && spec.workers * spec.processes() > 1) {
    return fmt::format("spec.launch is PerProcess, so every rank would run its own {}. Remove spec.launch",
                       launcher->name);
  }
  spec.launch = Launch::kPerWorker;
  const std::string text = Dump(Json::array({words, At(json, "env"), At(Worker(json), "env")}));
  return WhyApart(*launcher, {spec.workers, spec.processes(), spec.least_workers() < spec.workers,
                              text.find("NODE_RANK") != text.npos || text.find("GROUP_RANK") != text.npos,
                              text.find("PET_RDZV_ENDPOINT") != text.npos});
}

}  // namespace

std::optional<protocol::Cause> ReadIntent(const Json& json, const SpecContext& context, JobSpec& spec) {
  const std::string gpu = spec.gpu_resource_name.empty() ? context.gpu_resource : spec.gpu_resource_name;
  // In this order: a launcher's processes follow from the GPUs.
  const std::array<std::pair<protocol::Reason, Problem>, 5> problems{{
      {reason::kInvalidTemplate, ReadQueue(json, context, spec)},
      {reason::kSpecTooLarge, CheckSize(json, spec)},
      {reason::kInvalidTemplate, CheckMainContainer(json, gpu, spec)},
      {reason::kInvalidTemplate, ReadGpus(json, gpu, context.surroundings.claimed_gpus.value_or(0), spec)},
      {reason::kInvalidCommand, ReadLauncher(json, spec)},
  }};
  for (const auto& [word, problem] : problems) {
    if (!problem.empty()) return protocol::Cause{word, problem};
  }
  return std::nullopt;
}

}  // namespace tender::api
