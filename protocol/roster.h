// What the operator tells a running agent: a numbered pod annotation, read through the downward API.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tender::protocol {

struct RestartSettings {
  int limit = 3;  // The job fails once its failures exceed this.
  std::vector<int> fatal_exit_codes;
  // Unset: 600, armed by the first progress. Set: armed by any output too. 0: off.
  std::optional<int> hang_timeout_seconds;

  bool operator==(const RestartSettings&) const = default;
};

// A higher number replaces a lower one. Members are the pods that should now train, though some may still be
// staging. A roster is issued only when the pods it drops have stopped or their nodes are lost. One that
// changes only `restart` must not disturb the running attempt.
struct Roster {
  int64_t number = 0;           // From 1, and rising for the whole life of the job.
  std::string coordinator_ip;   // Worker 0's pod address.
  std::string coordinator_uid;  // Worker 0's pod UID.
  RestartSettings restart;
  // Only worker 0 gets the rest.
  std::vector<std::string> members;  // Pod UIDs by worker index.
  int next_attempt = 0;              // One more than the highest attempt that status knows.
  std::vector<int> failed_attempts;  // Status's copy of the ledger, to be merged by number.
  int pod_failures = 0;              // Failures that the operator judged from pods. They count too.

  bool operator==(const Roster&) const = default;
};

std::string Encode(const Roster& roster);
Roster ParseRoster(std::string_view text);

}  // namespace tender::protocol
