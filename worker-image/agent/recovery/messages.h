// What agents tell each other, as one JSON object a line. Each message is its sender's whole state and is
// repeated as a heartbeat, so a new connection needs no history.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/report.h"

namespace tender::agent {

inline constexpr char kCommandNotFound[] = "CommandNotFound";

// A rank that exited with an error, or could not be started.
struct Casualty {
  protocol::RankFailure failure;
  bool fatal = false;      // No restart can cure it. `failure.reason` becomes the job's.
  bool lost_peer = false;  // Its last words blame a broken connection, so the cause is probably elsewhere.
};

// The live rank of a worker that is most likely to be holding up the job.
struct Suspect {
  std::optional<int> rank;
  bool stopped = false;  // By a signal.
  // Set if the rank is stopped or used to report progress, so that its own silence means something.
  std::optional<int64_t> silent_ms;
  std::string log_tail;
};

// The times are since the latest such event among one worker's ranks, and unset before the first.
struct Vitals {
  std::optional<int64_t> progress_ms;
  std::optional<int64_t> output_ms;
  std::optional<int64_t> exit_ms;
  int live_processes = 0;
  std::optional<Suspect> suspect;
};

struct WorkerProgress {
  protocol::JobProgress job;  // As this worker sees it, with `samples_per_second` summed over `rated_ranks`.
  int rated_ranks = 0;
  protocol::CheckpointState checkpoint;
  std::optional<protocol::Stint> stint;  // Without its attempt.
};

enum class Phase {
  kIdle,  // No process is left.
  kRunning,
  kDone,      // Every rank has exited 0, unprompted.
  kDraining,  // The ranks have had SIGTERM, and may save until the deadline.
  kKilling,
};

// From a member to the coordinator.
struct MemberStatus {
  std::string pod_uid;
  std::string coordinator_uid;
  int worker = 0;
  int64_t heard = 0;  // The serial of the last order on this connection. The rest already reflects it.
  Phase phase = Phase::kIdle;
  std::optional<int64_t> grace_ms;  // The pod has had SIGTERM, and this much time is left.
  // Until the first order: the last report it was sent, from which a new coordinator learns the ledger.
  std::optional<protocol::Report> known;

  std::optional<int> attempt;  // The last one it started. The fields below are about that one.
  std::optional<Casualty> casualty;
  Vitals vitals;
  WorkerProgress progress;
  std::optional<protocol::WorkerEvidence> evidence;  // Every few seconds. Recovery does not depend on it.
};

enum class Command {
  kStop,    // Kill the ranks, unless they are draining.
  kRun,     // Start `report.attempt` from `report.checkpoint.resumed_from`, or keep it running.
  kDrain,   // Send SIGTERM, and kill after `grace_ms`.
  kFinish,  // The job is over: kill what is left, and exit with `report`.
};

// From the coordinator to every member.
struct Order {
  int64_t serial = 1;  // Rises whenever `command` changes.
  Command command = Command::kStop;
  int64_t grace_ms = 0;
  protocol::Report report;
};

std::string Encode(const MemberStatus& status);
std::string Encode(const Order& order);
// Both throw protocol::FormatError.
MemberStatus ParseMemberStatus(std::string_view text);
Order ParseOrder(std::string_view text);

}  // namespace tender::agent
