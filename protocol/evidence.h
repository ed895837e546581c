// What the agents have measured of a running attempt, from which the operator tells why it is slow.
// A share is of wall time, from 0 to 1. A figure that cannot be measured is unset, never 0.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace tender::protocol {

// What is left of 1 is spent outside these phases.
struct PhaseShares {
  double data = 0;
  double forward = 0;
  double backward = 0;
  double sync = 0;
  double optimizer = 0;

  bool operator==(const PhaseShares&) const = default;
};

struct RankEvidence {
  int rank = 0;
  // From its progress lines, for a typical step.
  std::optional<double> step_seconds;
  std::optional<PhaseShares> phases;
  // From the states of its threads. Loaders are the worker processes of PyTorch's DataLoader.
  std::optional<double> running;      // It ran, or was ready to, other than in loaders.
  std::optional<double> io_wait;      // It was held up by I/O, its own or its loaders'.
  std::optional<double> loader_wait;  // It slept while loaders worked.
  std::optional<double> loader_busy;  // Its mean loader worked, and did not wait to be asked for a batch.

  bool operator==(const RankEvidence&) const = default;
};

// Of one worker's container. Counts are over `seconds`.
struct KernelEvidence {
  double seconds = 0;

  std::optional<int64_t> memory_limit_bytes;
  std::optional<int64_t> memory_used_bytes;  // The most, page cache included.
  std::optional<int64_t> shm_bytes;
  std::optional<int64_t> refault_bytes;  // Read again, after the kernel had dropped them.
  std::optional<int64_t> read_bytes;     // From storage.
  std::optional<int64_t> major_faults;
  std::optional<double> resident;  // The part of the datasets that is in memory, from a sample.

  std::optional<double> cpu_limit_cores;
  std::optional<double> throttled;       // The part of the limit's periods in which it was reached.
  std::optional<double> run_queue_wait;  // A share, of the thread that waited most.
  std::optional<double> used_cores;
  std::optional<double> others_cores;  // Used by all else on the node.

  // Shares from the pressure files: every thread waited for I/O, or one for memory or a core.
  std::optional<double> io_pressure;
  std::optional<double> memory_pressure;
  std::optional<double> cpu_pressure;

  std::optional<int64_t> sent_bytes;  // By the pod. RDMA is not counted.
  std::optional<double> gpu_busy;     // A share, of the least busy GPU.

  bool operator==(const KernelEvidence&) const = default;
};

struct WorkerEvidence {
  int worker = 0;
  KernelEvidence kernel;
  std::vector<RankEvidence> ranks;  // Of many, the most notable.
  // Only from worker 0: the typical step's seconds in equal parts of the whole attempt, oldest first.
  std::vector<double> step_history;
  double history_seconds = 0;

  bool operator==(const WorkerEvidence&) const = default;
};

struct Evidence {
  int reporting_workers = 0;
  std::vector<WorkerEvidence> workers;  // In order. Of many: worker 0, the extremes, and some others.

  bool operator==(const Evidence&) const = default;
};

inline constexpr int kMaxEvidenceWorkers = 16;
inline constexpr int kMaxEvidenceRanks = 8;
inline constexpr int kMaxStepHistory = 32;

}  // namespace tender::protocol
