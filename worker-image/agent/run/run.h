// `tender-agent run`: the main process of a worker's container.
#pragma once

#include <string>
#include <vector>

namespace tender::agent {

// Runs `command` as this worker's ranks, attempt after attempt, as the WorkerConfig in the environment says.
// Leaves a Report as the termination message, and returns 0 only if the job has succeeded.
int RunMain(std::vector<std::string> command);

}  // namespace tender::agent
