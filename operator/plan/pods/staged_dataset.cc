#include "operator/plan/pods/staged_dataset.h"

#include "operator/api/digest.h"
#include "operator/api/names.h"
#include "operator/plan/data/peers.h"
#include "protocol/node_cache.h"

namespace tender::plan {
namespace {

constexpr char kCacheDir[] = "/tender/cache";

// In the form of an entry's name, and like no other pod's.
std::string ViewName(const api::Job& job, const std::string& pod_name, const std::string& dataset) {
  return api::Digest(job.uid) + "-" + api::Digest(pod_name + "/" + dataset);
}

// A staging container serves the datasets before its own too, since slower pods are still fetching those.
void MountEarlierEntries(const protocol::Sharing& earlier, const Json& main, Json& stage) {
  for (const protocol::SharedDataset& dataset : earlier.datasets)
    stage["volumeMounts"].push_back(
        api::Named(api::At(main, "volumeMounts"), "mountPath", dataset.entry_dir));
}

}  // namespace

std::string StagingVolume(const api::DatasetStatus& dataset) {
  return dataset.staging == api::Staging::kNode ? api::kCacheVolume : "tender-data-" + dataset.name;
}

void AddStagedDataset(const Blueprint& blueprint, size_t index, Json& pod, Json& main,
                      protocol::WorkerConfig& config) {
  const api::Dataset& dataset = blueprint.spec.datasets[index];
  const api::DatasetStatus& status = blueprint.datasets[index];
  const std::string pod_name = api::TextAt(pod, "metadata", "name");
  const bool on_node = status.staging == api::Staging::kNode;
  const bool shared = IsShared(blueprint.spec, status, index);
  const int shards = blueprint.spec.shards(dataset);
  const PeerGroup group = shared ? GroupOf(blueprint.spec, config.worker) : PeerGroup();
  if (shared) config.sharing.token = DataToken(blueprint.job.uid, pod_name);
  protocol::DatasetTask task{.shard = config.worker % shards,
                             .fingerprint = status.measured.fingerprint,
                             .cache_dir = kCacheDir,
                             .entry = EntryName(status.measured, config.worker % shards, shards),
                             .node_cache = on_node,
                             .view = dataset.writable ? ViewName(blueprint.job, pod_name, dataset.name) : "",
                             .sharing = config.sharing,
                             .stagers = group.size,
                             .stager = group.place,
                             .termination_bytes = config.termination_bytes,
                             .report_port = config.report_port,
                             .report_token = config.report_token};
  if (shared) task.sharing.datasets.push_back({dataset.name, task.cache_dir + "/" + task.entry});

  const std::string volume = StagingVolume(status);
  Json stage = DatasetContainer(blueprint, pod, index, "stage", task);
  stage["env"].push_back(FromField(protocol::kPodIpVariable, "status.podIP"));
  // A pod sees only its own namespace's folder of the node cache.
  stage["volumeMounts"].push_back(Mount(volume, kCacheDir, false, on_node ? blueprint.job.ns : ""));
  MountEarlierEntries(config.sharing, main, stage);
  pod["spec"]["initContainers"].push_back(std::move(stage));

  const std::string folder = on_node ? blueprint.job.ns + "/" : "";
  protocol::MountedDataset& mounted = config.datasets.back();
  Json& mounts = main["volumeMounts"];
  const auto mount_entry = [&](const std::string& dir, const std::string& entry) {
    mounts.push_back(Mount(volume, dir, true, folder + entry));
    // Where the worker removes its pin. Nothing is evicted from a scratch volume.
    if (on_node)
      mounts.push_back(Mount(volume, dir + protocol::kPinsDir, false, folder + entry + protocol::kPinsDir));
    return dir;
  };
  mounted.entry_dir = mount_entry("/tender/entries/" + dataset.name, task.entry);
  if (dataset.writable) mounted.view_dir = mount_entry("/tender/views/" + dataset.name, task.view);
  const std::string& seen = dataset.writable ? task.view : task.entry;
  mounts.push_back(Mount(volume, dataset.mount_path, !dataset.writable, folder + seen + "/data"));
  if (shared) config.sharing.datasets.push_back({dataset.name, mounted.entry_dir});
}

}  // namespace tender::plan
