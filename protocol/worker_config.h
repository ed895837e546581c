// What `tender-agent run -- COMMAND...` needs and never changes in its pod's life.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/endpoints.h"

namespace tender::protocol {

struct CheckpointConfig {
  std::string dir;
  std::string resume = "Auto";  // Auto, Always or Never.
  std::string settings_hash;    // Of the command or trainer settings, and the datasets.
  std::string pattern;          // A glob under `dir`. Empty if the user gave none.
  std::vector<std::string> resume_args;
  // The program picks and verifies its checkpoint, and says which in its progress lines. `pattern` then only
  // tells whether the folder holds any.
  bool program_chooses = false;
};

struct MountedDataset {
  std::string name;
  std::string dir;        // Where the program reads it.
  std::string entry_dir;  // Its staged entry, read-only, to lock and verify. Empty if it is not staged.
  bool warm = false;      // There is room for it in memory: read it into this container's page cache.
};

struct WorkerConfig {
  std::string job_uid;
  int worker = 0;
  int workers = 1;
  int processes = 1;        // Ranks in each worker.
  int threads = 1;          // For each of them, unless the user or the image sets OMP_NUM_THREADS.
  bool per_worker = false;  // Run the command once, and let it start the ranks.
  int grace_seconds = 30;   // The pod's terminationGracePeriodSeconds.
  std::string progress_pattern;
  int gpus = 0;
  std::optional<CheckpointConfig> checkpoint;
  std::vector<MountedDataset> datasets;

  std::string roster_file = "/tender/pod/roster";  // Empty until the first roster arrives.
  std::string scratch_dir = "/tender/run";         // Writable by any user.
  std::string shm_dir;  // Emptied between attempts. Unset if the user mounted their own /dev/shm.
  std::string termination_file = "/dev/termination-log";
  int termination_bytes = 4096;  // The kubelet cuts the message here; a pod's containers share 12 KiB.
  int peer_port = kPeerPort;
  int report_port = kReportPort;
  int master_port = kMasterPort;
};

std::string Encode(const WorkerConfig& config);
WorkerConfig ParseWorkerConfig(std::string_view text);

}  // namespace tender::protocol
