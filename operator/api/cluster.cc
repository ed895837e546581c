#include "operator/api/cluster.h"

#include <algorithm>
#include <sstream>

#include "operator/api/digest.h"
#include "operator/api/json_access.h"
#include "operator/api/names.h"
#include "protocol/queue_names.h"
#include "protocol/roster.h"

namespace tender::api {
namespace {

const Json& ConditionOf(const Json& object, const char* type) {
  return Named(At(object, "status", "conditions"), "type", type);
}

std::string OwnerUid(const Json& metadata) {
  return TextAt(Named(At(metadata, "ownerReferences"), "controller", true), "uid");
}

bool HasFinalizer(const Json& metadata, const char* name) {
  const Json& finalizers = At(metadata, "finalizers");
  return std::find(finalizers.begin(), finalizers.end(), name) != finalizers.end();
}

void ReadGroup(const Json& object, Pod& pod) {
  const Json& metadata = At(object, "metadata");
  const std::string kueue_group = TextAt(metadata, "labels", protocol::kKueueGroupLabel);
  pod.group =
      kueue_group.empty() ? TextAt(metadata, "annotations", protocol::kVolcanoGroupAnnotation) : kueue_group;
  const Json& target = ConditionOf(object, "TerminationTarget");
  pod.kueue = {.managed = TextAt(metadata, "labels", protocol::kKueueManaged) == "true",
               .gated = !Named(At(object, "spec", "schedulingGates"), "name", protocol::kKueueGate).is_null(),
               .held = HasFinalizer(metadata, protocol::kKueueManaged),
               .stopped = TextAt(target, "status") == "True",
               .queue = TextAt(metadata, "labels", protocol::kKueueQueueLabel)};
  if (pod.kueue.stopped) pod.disruption = TextAt(target, "reason") + ": " + TextAt(target, "message");
}

// `which` is "state" or "lastState".
Container ParseContainer(const Json& status, const char* which = "state") {
  Container container{.name = TextAt(status, "name")};
  const Json* state = &At(status, "state", "waiting");
  if (const Json& terminated = At(status, which, "terminated"); !terminated.is_null()) {
    container.state = Container::State::kTerminated;
    container.exit_code = terminated.value("exitCode", 0);
    container.finished_at = ParseTime(TextAt(terminated, "finishedAt"));
    state = &terminated;
  } else if (!At(status, "state", "running").is_null()) {
    container.state = Container::State::kRunning;
    container.started_at = ParseTime(TextAt(status, "state", "running", "startedAt"));
  } else {
    container.image = TextAt(status, "image");
  }
  container.reason = TextAt(*state, "reason");
  container.message = TextAt(*state, "message");
  return container;
}

std::vector<Container> ParseContainers(const Json& pod) {
  std::vector<Container> containers;
  for (const Json& status : At(pod, "status", "initContainerStatuses")) {
    Container& container = containers.emplace_back(ParseContainer(status));
    container.init = true;
    container.sidecar =
        TextAt(Named(At(pod, "spec", "initContainers"), "name", container.name), "restartPolicy") == "Always";
  }
  for (const Json& status : At(pod, "status", "containerStatuses"))
    containers.push_back(ParseContainer(status));
  return containers;
}

// Sidecars that stage run at once but take turns, and do nothing when the kubelet starts them again.
void ShowAsInitContainers(const Json& object, Pod& pod) {
  std::istringstream names(TextAt(object, "metadata", "annotations", kStagedBesideAnnotation));
  bool has_turn = true;
  const auto hold = [&](Container& container) {
    if (!has_turn && container.running()) container = {.name = container.name, .init = container.init};
  };
  for (std::string name; names >> name;) {
    const auto stage = std::ranges::find(pod.containers, name, &Container::name);
    if (stage == pod.containers.end()) return;
    const Json& status = Named(At(object, "status", "initContainerStatuses"), "name", name);
    const bool remembered = !At(status, "lastState", "terminated").is_null();
    *stage = ParseContainer(status, remembered ? "lastState" : "state");
    // The kubelet may forget the first run. Had that failed, the pod would have been replaced.
    if (!remembered && At(status, "restartCount") > 0)
      *stage = {.name = name, .state = Container::State::kTerminated};
    stage->init = true;
    hold(*stage);
    has_turn = stage->terminated() && stage->exit_code == 0;
  }
  const auto worker = std::ranges::find(pod.containers, kWorkerContainer, &Container::name);
  if (worker != pod.containers.end()) hold(*worker);
}

std::string CacheFault(const Pod& pod) {
  const std::string mount = std::string(" for volumeMount \"") + kCacheVolume + "\" ";
  for (const Container& container : pod.containers) {
    if (container.reason == "CreateContainerConfigError" && container.message.starts_with("failed to ") &&
        container.message.find(mount) != std::string::npos)
      return container.message;
  }
  return "";
}

// A roster that somebody has overwritten counts as none, so it is set again.
void ReadRoster(const std::string& text, Pod& pod) {
  if (text.empty()) return;
  try {
    const protocol::Roster roster = protocol::ParseRoster(text);
    pod.roster = roster.number;
    pod.roster_digest = BriefDigest(roster);
  } catch (const protocol::FormatError&) {
  }
}

void ReadImages(const Json& object, Pod& pod) {
  const Json& status = Named(At(object, "status", "containerStatuses"), "name", kWorkerContainer);
  // An image that was pulled by its digest has no name there.
  const std::string image =
      TextAt(status, TextAt(status, "image").starts_with("sha256:") ? "imageID" : "image");
  if (!image.starts_with("sha256:")) pod.worker_image = image;
  const Json& init = At(object, "spec", "initContainers");
  const std::string first = init.empty() ? "" : TextAt(init[0], "name");
  if (first == kPrepareContainer || first.starts_with(StageContainer("")))
    pod.agent_image = TextAt(init[0], "image");
}

LimitRange::Bounds ParseBounds(const Json& item, const char* resource, decltype(ParseQuantity) parse) {
  LimitRange::Bounds bounds{parse(TextAt(item, "min", resource)).value_or(0),
                            parse(TextAt(item, "max", resource)).value_or(INT64_MAX)};
  if (const auto millis = ParseMillis(TextAt(item, "maxLimitRequestRatio", resource)))
    bounds.ratio = static_cast<double>(*millis) / 1000;
  return bounds;
}

}  // namespace

const Container& Pod::container(std::string_view container_name) const {
  static const Container kUnreported;
  const auto found = std::find_if(containers.begin(), containers.end(),
                                  [&](const Container& c) { return c.name == container_name; });
  return found == containers.end() ? kUnreported : *found;
}

int64_t Node::Allocatable(const std::string& resource) const {
  const auto found = allocatable.find(resource);
  return found == allocatable.end() ? 0 : found->second;
}

bool Node::out_of_service() const {
  return not_ready_since || std::ranges::count(taints, "node.kubernetes.io/unschedulable", &Taint::key) > 0;
}

uint64_t BriefDigest(const protocol::Roster& roster) {
  protocol::Roster brief = Brief(roster);
  brief.number = 0;
  return Hash(Encode(brief));
}

void LimitRange::Bounds::Tighten(const Bounds& other) {
  min = std::max(min, other.min);
  max = std::min(max, other.max);
  if (other.ratio) ratio = std::min(*other.ratio, ratio.value_or(*other.ratio));
}

void LimitRange::Tighten(const LimitRange& other) {
  memory_bytes.Tighten(other.memory_bytes);
  cpu_millis.Tighten(other.cpu_millis);
  demands_cpu_limit |= other.demands_cpu_limit;
  scratch_bytes.Tighten(other.scratch_bytes);
  if (!default_scratch_bytes) default_scratch_bytes = other.default_scratch_bytes;
}

Pod ParsePod(const Json& object) {
  const Json& metadata = At(object, "metadata");
  const Json& status = At(object, "status");
  const std::string phase = TextAt(status, "phase");
  Pod pod{.name = TextAt(metadata, "name"),
          .uid = TextAt(metadata, "uid"),
          .owner_uid = OwnerUid(metadata),
          .spec_hash = TextAt(metadata, "annotations", kSpecHashAnnotation),
          .node = TextAt(object, "spec", "nodeName"),
          .ip = TextAt(status, "podIP"),
          .ended = phase == "Succeeded" || phase == "Failed",
          .succeeded = phase == "Succeeded",
          .stopping = At(object, "spec", "activeDeadlineSeconds") == 1,
          .deleted_at_once = At(metadata, "deletionGracePeriodSeconds") == 0,
          .has_sandbox = TextAt(ConditionOf(object, "PodReadyToStartContainers"), "status") != "False",
          .held = HasFinalizer(metadata, kOutcomeFinalizer),
          .gated = !At(object, "spec", "schedulingGates").empty(),
          .nominated = !TextAt(status, "nominatedNodeName").empty(),
          .reason = TextAt(status, "reason"),
          .message = TextAt(status, "message"),
          .created_at = ParseTime(TextAt(metadata, "creationTimestamp")).value_or(WallTime()),
          .delete_by = ParseTime(TextAt(metadata, "deletionTimestamp")),
          .containers = ParseContainers(object)};
  if (const auto index = ParseQuantity(TextAt(metadata, "labels", kWorkerLabel)))
    pod.worker = static_cast<int>(*index);
  const Json& scheduled = ConditionOf(object, "PodScheduled");
  if (pod.node.empty()) {
    // The condition outlasts the gates until the scheduler's first try.
    if (pod.gated || TextAt(scheduled, "reason") != "SchedulingGated")
      pod.unschedulable = TextAt(scheduled, "message");
    if (!pod.unschedulable.empty()) pod.shortage = ReadShortage(pod.unschedulable);
  } else {
    pod.scheduled_at = ParseTime(scheduled.is_null() ? TextAt(metadata, "creationTimestamp")
                                                     : TextAt(scheduled, "lastTransitionTime"));
  }
  if (const Json& target = ConditionOf(object, "DisruptionTarget"); TextAt(target, "status") == "True") {
    pod.disruption = TextAt(target, "reason");
  }
  ReadGroup(object, pod);
  ShowAsInitContainers(object, pod);
  pod.cache_fault = CacheFault(pod);
  const Json& annotations = At(metadata, "annotations");
  ReadRoster(TextAt(annotations, kRosterAnnotation), pod);
  if (At(annotations, kReleaseAnnotation).is_null()) ReadImages(object, pod);
  std::istringstream barred(TextAt(annotations, kBarredAnnotation));
  for (std::string node; barred >> node;) pod.barred_nodes.push_back(node);
  return pod;
}

std::optional<MountFault> ParseMountFault(const Json& events) {
  const std::string of_cache = std::string("MountVolume.SetUp failed for volume \"") + kCacheVolume + "\"";
  std::optional<MountFault> fault;
  for (const Json& event : At(events, "items")) {
    const std::string message = TextAt(event, "message").substr(0, 1024);
    fault = {TextAt(event, "involvedObject", "uid"), message, message.starts_with(of_cache)};
    if (fault->of_cache) break;
  }
  return fault;
}

Companion ParseCompanion(Companion::Kind kind, const Json& object) {
  const Json& metadata = At(object, "metadata");
  return {kind, TextAt(metadata, "name"), TextAt(metadata, "uid"), OwnerUid(metadata),
          !At(metadata, "deletionTimestamp").is_null()};
}

Node ParseNode(const Json& object) {
  Node node{.name = TextAt(object, "metadata", "name")};
  for (const auto& [key, value] : At(object, "metadata", "labels").items()) node.labels[key] = TextAt(value);
  for (const Json& taint : At(object, "spec", "taints")) {
    node.taints.push_back({TextAt(taint, "key"), TextAt(taint, "value"), TextAt(taint, "effect")});
  }
  for (const auto& [resource, value] : At(object, "status", "allocatable").items()) {
    if (resource == "cpu") {
      node.cpu_millis = ParseMillis(QuantityText(value)).value_or(0);
    } else {
      node.allocatable[resource] = ParseQuantity(QuantityText(value)).value_or(0);
    }
  }
  if (const Json& ready = ConditionOf(object, "Ready"); TextAt(ready, "status") != "True") {
    node.not_ready_since = ParseTime(TextAt(ready, "lastTransitionTime"));
  }
  return node;
}

Claim ParseClaim(const Json& object) {
  Claim claim{.uid = TextAt(object, "metadata", "uid")};
  // Once bound, status has the volume's modes, which can be more than were asked for.
  const Json& bound = At(object, "status", "accessModes");
  for (const Json& mode : bound.empty() ? At(object, "spec", "accessModes") : bound) {
    if (TextAt(mode).ends_with("Many")) return {.uid = claim.uid};
    claim.single_access = TextAt(mode);
  }
  return claim;
}

LimitRange ParseLimitRange(const Json& object) {
  LimitRange range;
  for (const Json& item : At(object, "spec", "limits")) {
    if (TextAt(item, "type") != "Container" && TextAt(item, "type") != "Pod") continue;
    range.Tighten({.memory_bytes = ParseBounds(item, "memory", ParseQuantity),
                   .cpu_millis = ParseBounds(item, "cpu", ParseMillis),
                   .scratch_bytes = ParseBounds(item, "ephemeral-storage", ParseQuantity),
                   .default_scratch_bytes = ParseQuantity(TextAt(item, "default", "ephemeral-storage"))});
    for (const char* key : {"max", "default", "maxLimitRequestRatio"}) {
      range.demands_cpu_limit |= !At(item, key, "cpu").is_null();
    }
  }
  return range;
}

}  // namespace tender::api
