#include "operator/controller/requests.h"

#include <fmt/core.h>

#include "operator/api/names.h"
#include "protocol/json_fields.h"
#include "protocol/queue_names.h"

namespace tender::controller {
namespace {

using protocol::Dump;
using protocol::Json;

std::string CorePath(const api::Job& job, std::string_view rest) {
  return fmt::format("/api/v1/namespaces/{}/{}", job.ns, rest);
}

std::string GroupPath(const char* api_version, const std::string& ns, const char* plural) {
  return fmt::format("/apis/{}/{}{}", api_version, ns.empty() ? "" : "namespaces/" + ns + "/", plural);
}

std::string JobPath(const api::Job& job) { return JobsPath(job.ns) + "/" + job.name; }

Json DeleteOptions(const std::string& uid) {
  return {{"apiVersion", "v1"},
          {"kind", "DeleteOptions"},
          {"propagationPolicy", "Background"},
          {"preconditions", {{"uid", uid}}}};
}

struct RequestFor {
  const api::Job& job;

  // A strategic patch leaves others' finalizers alone.
  kube::Request Patch(const std::string& name, const std::string& uid, Json patch) const {
    patch["metadata"]["uid"] = uid;
    return {"PATCH", CorePath(job, "pods/" + name), Dump(patch), kube::kStrategicPatch};
  }

  // Strict, so that a misspelt field in the template is an error and not silently dropped.
  kube::Request operator()(const plan::CreatePod& pod) const {
    return {"POST", CorePath(job, "pods?fieldValidation=Strict"), pod.render()};
  }
  kube::Request operator()(const plan::CheckTemplate& check) const {
    return {"POST", CorePath(job, "pods?fieldValidation=Strict&dryRun=All"), check.body};
  }
  kube::Request operator()(const plan::CreateService& service) const {
    return {"POST", CorePath(job, "services"), service.body};
  }
  kube::Request operator()(const plan::DeletePod& pod) const {
    Json options = DeleteOptions(pod.uid);
    if (pod.grace_seconds) options["gracePeriodSeconds"] = *pod.grace_seconds;
    return {"DELETE", CorePath(job, "pods/" + pod.name), Dump(options)};
  }
  kube::Request operator()(const plan::SetRoster& pod) const {
    Json metadata{{"annotations", {{api::kRosterAnnotation, pod.roster}}}};
    if (pod.hold) metadata["finalizers"] = Json::array({api::kOutcomeFinalizer});
    return Patch(pod.name, pod.uid, {{"metadata", std::move(metadata)}});
  }
  kube::Request operator()(const plan::StopPod& pod) const {
    return Patch(pod.name, pod.uid, {{"spec", {{"activeDeadlineSeconds", 1}}}});
  }
  kube::Request operator()(const plan::ReleasePod& pod) const {
    Json metadata{{"$deleteFromPrimitiveList/finalizers", Json::array({pod.finalizer})}};
    if (!pod.annotations.empty()) metadata["annotations"] = pod.annotations;
    return Patch(pod.name, pod.uid, {{"metadata", std::move(metadata)}});
  }
  kube::Request operator()(const plan::CreateCompanion& companion) const {
    return {"POST", CompanionsPath(companion.kind, job.ns), companion.body};
  }
  kube::Request operator()(const plan::DeleteCompanion& companion) const {
    return {"DELETE", CompanionsPath(companion.kind, job.ns) + "/" + companion.name,
            Dump(DeleteOptions(companion.uid))};
  }
  kube::Request operator()(const plan::DeleteJob&) const {
    return {"DELETE", JobPath(job), Dump(DeleteOptions(job.uid))};
  }
};

}  // namespace

std::string JobsPath(const std::string& ns) { return GroupPath(api::kApiVersion, ns, "trainingjobs"); }

std::string DevicesPath(const std::string& ns, const char* plural) {
  return GroupPath("resource.k8s.io/v1", ns, plural);
}

std::string CompanionsPath(api::Companion::Kind kind, const std::string& ns) {
  return kind == api::Companion::Kind::kPodGroup ? GroupPath(protocol::kVolcanoApiVersion, ns, "podgroups")
                                                 : GroupPath("networking.k8s.io/v1", ns, "networkpolicies");
}

kube::Request StatusRequest(const api::Job& job, const api::JobStatus& status) {
  return {"PUT", JobPath(job) + "/status", api::EncodeStatusUpdate(job, status)};
}

kube::Request ActionRequest(const api::Job& job, const plan::Action& action) {
  return std::visit(RequestFor{job}, action);
}

kube::Request EventRequest(const api::Job& job, const plan::Event& event, WallTime now) {
  constexpr size_t kMaxMessageBytes = 1024;
  const std::string time = FormatTime(now);
  // Within one second, kubectl lists events by name.
  const std::string name = fmt::format("{}.{:x}", job.name, now.time_since_epoch().count());
  const Json subject{{"apiVersion", api::kApiVersion},
                     {"kind", api::kKind},
                     {"namespace", job.ns},
                     {"name", job.name},
                     {"uid", job.uid}};
  return {"POST", CorePath(job, "events"),
          Dump({{"apiVersion", "v1"},
                {"kind", "Event"},
                {"metadata", {{"name", name}}},
                {"involvedObject", subject},
                {"type", event.warning ? "Warning" : "Normal"},
                {"reason", event.reason},
                {"message", event.message.substr(0, kMaxMessageBytes)},
                {"source", {{"component", "tender-operator"}}},
                {"firstTimestamp", time},
                {"lastTimestamp", time},
                {"count", 1}})};
}

}  // namespace tender::controller
