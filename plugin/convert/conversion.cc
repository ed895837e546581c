#include "plugin/convert/conversion.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "protocol/queue_names.h"

namespace tender::plugin {
namespace {

constexpr auto kSetByTender = std::to_array<std::string_view>(
    {"RANK", "LOCAL_RANK", "GROUP_RANK", "NODE_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "GROUP_WORLD_SIZE",
     "MASTER_ADDR", "MASTER_PORT", "PET_NNODES", "PET_NODE_RANK", "PET_MASTER_ADDR", "PET_MASTER_PORT"});

// Kubernetes would refuse an unquoted number there, but its meaning is plain.
std::string AsText(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

// Removes nulls and what has become empty, but not such meaningful ones as `emptyDir: {}`.
void DropEmpty(Json& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (object.contains(key) && object[key].empty()) object.erase(key);
  }
}

void CarryGpus(Json& container, Conversion& conversion) {
  conversion.Spec()["gpusPerWorker"] = 0;
  if (!container.contains("resources")) return;
  Json& resources = container["resources"];
  for (const char* kind : {"requests", "limits"}) {
    const Json wanted = At(resources, kind);
    for (const auto& entry : wanted.items()) {
      const std::string& name = entry.key();
      if (!name.ends_with("/gpu") && !name.starts_with("nvidia.com/gpu.") &&
          !name.starts_with("nvidia.com/mig-"))
        continue;
      conversion.Spec()["gpusPerWorker"] =
          CountOf(Take(resources[kind], name.c_str()), "resources." + name).value_or(0);
      if (name != "nvidia.com/gpu") conversion.Spec()["gpuResourceName"] = name;
    }
  }
  DropEmpty(resources, {"requests", "limits"});
}

void CarryVariables(Json& container, Launch& launch, Conversion& conversion) {
  Json env = Json::array();
  for (Json variable : Take(container, "env")) {
    const std::string name = TextAt(variable, "name");
    if (name == "PET_NPROC_PER_NODE") {
      if (launch.processes.is_null()) launch = {At(variable, "value"), "env " + name, launch.elastic};
    } else if (std::ranges::count(kSetByTender, name) > 0 || name.starts_with("PET_RDZV_") ||
               name.starts_with("TENDER_")) {
      conversion.Drop("env " + name, "Tender tells the ranks of each other itself");
    } else {
      if (!At(variable, "value").is_null()) variable["value"] = AsText(variable["value"]);
      // The last of a name wins, and a TrainingJob takes each only once.
      std::erase_if(env.get_ref<Json::array_t&>(), [&](const Json& one) { return At(one, "name") == name; });
      env.push_back(std::move(variable));
    }
  }
  if (!env.empty()) conversion.Spec()["env"] = std::move(env);
}

void CarryProgram(Json& container, Conversion& conversion) {
  Json& spec = conversion.Spec();
  const std::string own_image = TextAt(Take(container, "image"));
  spec["image"] = conversion.hints.image.empty() ? own_image : conversion.hints.image;
  if (TextAt(spec, "image").empty()) {
    spec["image"] = "SET-THE-IMAGE";
    conversion.notes.emplace_back(
        "The image is not in the input. Set spec.image, or convert again with --image");
  }
  Json command = Take(container, "command");
  if (command.empty()) command = conversion.hints.entrypoint;
  if (command.empty()) {
    command.push_back("SET-THE-ENTRYPOINT");
    conversion.notes.emplace_back(
        "The job has no command, and Tender does not use an image's entrypoint. Put that at the "
        "start of spec.command, or convert again with --entrypoint 'python train.py'");
  }
  for (const Json& words : {command, Take(container, "args")}) {
    for (const Json& word : words) spec["command"].push_back(AsText(word));
  }
}

void CarryPodSpec(Json& spec, Conversion& conversion) {
  Take(spec, "restartPolicy");
  for (const char* key : {"hostname", "subdomain"}) {
    if (!Take(spec, key).is_null())
      conversion.Drop(std::string("The pod's ") + key, "Tender names the workers itself");
  }
  if (TextAt(spec, "schedulerName") != "volcano") return;
  spec.erase("schedulerName");
  Json& queue = conversion.Spec()["scheduling"]["volcanoQueue"];
  if (queue.is_null()) queue = "default";
}

// Kueue admits a group of one size, and a job has one queue.
void YieldToKueue(const Json& pod, Conversion& conversion) {
  if (At(conversion.job, "metadata", "labels", protocol::kKueueQueueLabel).is_null() &&
      At(pod, "metadata", "labels", protocol::kKueueQueueLabel).is_null())
    return;
  if (!Take(conversion.Spec(), "minWorkers").is_null())
    conversion.Drop("elasticPolicy.minReplicas",
                    "Kueue admits a job's pods only as a whole, so its size is fixed");
  if (!Take(conversion.Spec(), "scheduling").is_null())
    conversion.Drop("Volcano's queue", "the job waits in Kueue's, and can have only one");
}

}  // namespace

void Conversion::Drop(const std::string& path, const std::string& why) {
  notes.push_back(fmt::format("{} is not carried over: {}", path, why));
}

void Conversion::DropRest(const Json& rest, const std::string& path) {
  if (!rest.is_object()) return;
  for (const auto& entry : rest.items()) {
    if (!entry.value().empty()) Drop(fmt::format("{}.{}", path, entry.key()), "Tender has no such setting");
  }
}

Json Take(Json& object, const char* key) {
  Json value = At(object, key);
  if (object.is_object()) object.erase(key);
  return value;
}

std::optional<int> CountOf(const Json& value, const std::string& path) {
  constexpr int kMost = 1'000'000'000;
  if (value.is_null()) return std::nullopt;
  const Json number = value.is_string() ? Json::parse(TextAt(value), nullptr, false) : value;
  if (number.is_number_integer() && number >= 0 && number <= kMost) return number.get<int>();
  throw std::runtime_error(fmt::format("{}: {} is not a whole number", path, protocol::Dump(value)));
}

Conversion Begin(const Json& object, const Hints& hints) {
  Conversion conversion{hints,
                        {{"apiVersion", kApiVersion}, {"kind", "TrainingJob"}, {"spec", Json::object()}}};
  Json& metadata = conversion.job["metadata"];
  for (const char* key : {"namespace", "labels", "annotations"}) metadata[key] = At(object, "metadata", key);
  Take(metadata["annotations"], "kubectl.kubernetes.io/last-applied-configuration");
  DropEmpty(metadata, {"namespace", "labels", "annotations"});
  if (const std::string stem = TextAt(object, "metadata", "generateName");
      NameOf(object).empty() && !stem.empty()) {
    metadata["generateName"] = FitName(stem, kMaxNameLength - RandomSuffix().size(), "job") + "-";
    return conversion;
  }
  metadata["name"] = FitName(NameOf(object), kMaxNameLength, "job");
  if (NameOf(conversion.job) != NameOf(object))
    conversion.notes.push_back(
        fmt::format("The name is now {}, since it becomes part of host names", NameOf(conversion.job)));
  return conversion;
}

void CarrySuspension(const Json& suspend, Conversion& conversion) {
  if (suspend != true) return;
  if (At(conversion.job, "metadata", "labels", protocol::kKueueQueueLabel).is_null()) {
    conversion.Spec()["suspend"] = true;
  } else {
    conversion.Drop("suspend",
                    "Kueue holds a TrainingJob's pods back, and would never resume the job itself");
  }
}

void CarryPod(Json pod, const std::string& main_container, Launch launch, Conversion& conversion) {
  Json& containers = pod["spec"]["containers"];
  if (containers.is_null()) containers.push_back({{"name", main_container}});
  if (!containers.is_array() || containers.empty())
    throw std::runtime_error("its pod's containers must be a list of at least one");
  auto main = std::find_if(containers.begin(), containers.end(),
                           [&](const Json& one) { return At(one, "name") == main_container; });
  if (main == containers.end()) main = containers.begin();
  CarryProgram(*main, conversion);
  CarryVariables(*main, launch, conversion);
  CarryGpus(*main, conversion);
  for (const Json& port : Take(*main, "ports")) {
    const std::string name = TextAt(port, "name");
    if (name != "pytorchjob-port" && At(port, "containerPort") != 29500) (*main)["ports"].push_back(port);
  }
  DropEmpty(*main, {"resources", "volumeMounts"});
  (*main)["name"] = kWorkerContainer;
  if (main->size() == 1 && containers.size() == 1) pod["spec"].erase("containers");

  CarryPodSpec(pod["spec"], conversion);
  YieldToKueue(pod, conversion);
  Json metadata = Take(pod, "metadata");
  for (const char* key : {"labels", "annotations"}) {
    if (!At(metadata, key).empty()) pod["metadata"][key] = metadata[key];
  }
  DropEmpty(pod["spec"], {"volumes"});
  DropEmpty(pod, {"spec"});
  if (!pod.empty()) conversion.Spec()["template"] = std::move(pod);
  AdaptCommand(launch, conversion);
}

}  // namespace tender::plugin
