#include "plugin/files/fetch.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "base/units.h"
#include "plugin/console.h"
#include "plugin/files/reader_pod.h"
#include "plugin/signals.h"
#include "protocol/queue_names.h"

namespace tender::plugin {
namespace {

using std::chrono::seconds;

constexpr seconds kWorkerPatience(30);  // For its first bytes. Its node may have just been lost.
constexpr seconds kPatience(300);
constexpr seconds kUsualStart(10);

class Reader {
 public:
  Reader(const Kubectl& kubectl, const Json& job)
      : kubectl_(kubectl), job_(job), name_(NameOf(job) + "-read" + RandomSuffix()) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  ~Reader() {
    if (!asked_for_) return;
    try {
      const Result result = kubectl_.Try({"delete", "pod", name_, "--ignore-not-found", "--timeout=10s"});
      if (result.code != 0)
        Say(fmt::format("Warning: pod {} may be left, and ends by itself: {}", name_, result.error));
    } catch (...) {
      Say(fmt::format("Warning: pod {} may be left. It ends by itself, and is deleted with the job.", name_));
    }
  }

  const std::string& Name() const { return name_; }

  // The namespace's rules show only in its refusals.
  void Create(const std::string& image) {
    ReaderChoices choices{.name = name_, .image = image, .neighbour = Neighbour()};
    for (asked_for_ = true;;) {
      const Result result = kubectl_.Try(
          {"create", "--validate=false", "--filename=-", "--output=jsonpath={.spec.schedulingGates}"},
          protocol::Dump(ReaderPod(job_, choices)));
      if (result.code == 0) {
        if (result.output.find(protocol::kKueueGate) != std::string::npos) JoinQueue();
        return;
      }
      const auto says = [&](const char* words) { return result.error.find(words) != std::string::npos; };
      if (says("violates PodSecurity") && !std::exchange(choices.restricted, true)) continue;
      if (says("runAsUser") && std::exchange(choices.names_user, false)) continue;
      if ((says("per Container") || says("per Pod")) && std::exchange(choices.sized, false)) continue;
      asked_for_ = !says("(Forbidden)");
      throw std::runtime_error("cannot start a pod to read the checkpoint folder: " + result.error);
    }
  }

  void AwaitStart() const {
    const Clock::time_point start = Clock::now();
    Watch watch(kubectl_, {"pods", "--field-selector=metadata.name=" + name_});
    std::string cause = "it has no status yet";
    for (std::string told; Clock::now() < start + kPatience;) {
      Await({watch.Running()});
      for (const std::string& line : watch.TakeLines()) {
        const Json event = Json::parse(line, nullptr, false);
        if (TextAt(event, "type") == "DELETED") throw std::runtime_error("pod " + name_ + " was deleted");
        if (TextAt(event, "object", "status", "phase") == "Running") return;
        cause = CauseOfWait(At(event, "object"));
      }
      if (Clock::now() > start + kUsualStart && std::exchange(told, cause) != cause)
        Say(fmt::format("Waiting for pod {}, which reads the checkpoint folder: {}", name_, cause));
    }
    throw std::runtime_error(
        fmt::format("pod {}, which reads the checkpoint folder, has not started in {}: {}. See "
                    "`kubectl get events` for more",
                    name_, FormatDuration(kPatience.count()), cause));
  }

 private:
  // Only where no pod may run outside a queue, since the job's may be full.
  void JoinQueue() const {
    for (const std::string& queue :
         {TextAt(job_, "spec", "scheduling", "kueueQueue"),
          TextAt(job_, "metadata", "labels", protocol::kKueueQueueLabel),
          TextAt(job_, "spec", "template", "metadata", "labels", protocol::kKueueQueueLabel)}) {
      if (queue.empty()) continue;
      kubectl_.Try({"label", "pod", name_, "--", fmt::format("{}={}", protocol::kKueueQueueLabel, queue)});
      return;
    }
  }

  Json Neighbour() const {
    const std::string name = TextAt(job_, "spec", "checkpoint", "claimName");
    if (name.empty()) return nullptr;
    const Json claim = kubectl_.Get({"persistentvolumeclaims", name});
    if (std::ranges::count(At(claim, "spec", "accessModes"), Json("ReadWriteMany")) > 0) return nullptr;
    return HolderOf(name,
                    kubectl_.Get({"pods", "--field-selector=status.phase!=Succeeded,status.phase!=Failed"}));
  }

  // Throws if it never will start.
  std::string CauseOfWait(const Json& pod) const {
    const Json& state = At(Named(At(pod, "status", "containerStatuses"), "name", kReaderContainer), "state");
    const Json* why = &At(pod, "status");
    for (const Json* closer : {&Named(At(pod, "status", "conditions"), "status", "False"),
                               &At(state, "waiting"), &At(state, "terminated")}) {
      if (!closer->is_null()) why = closer;
    }
    const std::string reason = TextAt(*why, "reason");
    std::string cause = reason + " " + TextAt(*why, "message");
    if (TextAt(pod, "status", "phase") != "Pending" || reason == "ImagePullBackOff" ||
        reason == "InvalidImageName" || reason == "CreateContainerConfigError")
      throw std::runtime_error(
          fmt::format("pod {}, which reads the checkpoint folder, cannot run: {}", name_, cause));
    return cause;
  }

  const Kubectl& kubectl_;
  const Json& job_;
  std::string name_;
  bool asked_for_ = false;
};

Words ExportCommand(const std::string& pod, const std::string& container, const std::string& agent,
                    const Json& job, const FetchRequest& request) {
  const Json& checkpoint = At(job, "spec", "checkpoint");
  Words words = {"exec", pod, "--container=" + container, "--", agent, "export"};
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) words.push_back(fmt::format("--{}={}", flag, value));
  };
  add("root", checkpoint.contains("url") ? "" : kCheckpointDir);
  for (const char* key : {"url", "endpoint", "region"}) add(key, TextAt(checkpoint, key));
  if (checkpoint.contains("url") && !checkpoint.contains("secretName")) words.emplace_back("--pod-identity");
  add("path", request.path);
  for (const std::string& prefix : request.log_prefixes) add("log-prefix", prefix);
  return words;
}

// Returns kubectl's error if nothing at all has come, so that another way can be tried.
std::string Receive(const Words& command, seconds first_patience,
                    const protocol::ArchiveReader::OnRecord& on_record) {
  Process process(command, Process::Place::kBackground);
  protocol::ArchiveReader reader(on_record);
  bool begun = false;
  while (!process.Ended() && process.Silence() < (begun ? kPatience : first_patience)) {
    Await({&process});
    const std::string bytes = process.TakeOutput();
    begun |= !bytes.empty();
    reader.Feed(bytes);
    if (reader.Ended()) return "";
  }
  std::string error = process.LastError().empty() ? "the pod sends nothing" : process.LastError();
  if (begun)
    throw std::runtime_error("the connection broke before all had arrived. Try again. kubectl says: " +
                             error);
  return error;
}

}  // namespace

void Fetch(const Kubectl& kubectl, const Json& job, const FetchRequest& request,
           const protocol::ArchiveReader::OnRecord& on_record) {
  // A worker has the claim mounted already, even one that no other pod may mount. It has no keys to a bucket.
  if (At(job, "spec", "checkpoint").contains("claimName") && !HasEnded(job) &&
      At(job, "spec", "suspend") != true) {
    const std::vector<Pod> pods = kubectl.PodsOf(job);
    const auto pod = std::ranges::find_if(pods, &Pod::ready);
    if (pod != pods.end() &&
        Receive(kubectl.Command(ExportCommand(pod->name, kWorkerContainer, pod->agent, job, request)),
                kWorkerPatience, on_record)
            .empty())
      return;
  }
  const std::string image = request.image.empty() ? TextAt(job, "status", "agentImage") : request.image;
  if (image.empty())
    throw std::runtime_error("the job's status names no agent image. Give Tender's with --image");
  Reader reader(kubectl, job);
  reader.Create(image);
  reader.AwaitStart();
  const std::string error =
      Receive(kubectl.Command(ExportCommand(reader.Name(), kReaderContainer, kReaderAgent, job, request)),
              kPatience, on_record);
  if (!error.empty()) throw std::runtime_error("cannot read the checkpoint folder: " + error);
}

}  // namespace tender::plugin
