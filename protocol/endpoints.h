// The ports, paths and variables on which the operator and the agent agree.
#pragma once

#include <stdexcept>

namespace tender::protocol {

// Every message and stored record carries this. Readers ignore unknown keys, so adding one needs no new
// version.
inline constexpr int kVersion = 1;

// Thrown by every Parse function, naming the key at fault.
struct FormatError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline constexpr int kPeerPort = 29400;    // Agents to worker 0's agent.
inline constexpr int kReportPort = 29401;  // The operator's HTTP GET of kReportPath or kStagingPath.
inline constexpr int kMasterPort = 29500;  // PyTorch's c10d store.
inline constexpr char kReportPath[] = "/report";
inline constexpr char kStagingPath[] = "/staging";

// Holds a WorkerConfig for `tender-agent run`, and a DatasetTask for `measure` and `stage`.
inline constexpr char kConfigVariable[] = "TENDER_AGENT_CONFIG";
inline constexpr char kPodUidVariable[] = "TENDER_POD_UID";

}  // namespace tender::protocol
