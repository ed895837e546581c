// The arguments and variables that a process of an attempt starts with. Pure.
#pragma once

#include <string>
#include <vector>

#include "agent/recovery/member.h"
#include "protocol/worker_config.h"

namespace tender::agent {

// What stays the same for all of a worker's attempts.
struct Program {
  protocol::WorkerConfig config;
  std::vector<std::string> command;
  std::vector<std::string> environment;  // The pod's, as NAME=VALUE.
};

// Where the process with this local index keeps a file of the attempt.
std::string ScratchFile(const protocol::WorkerConfig& config, int local_rank, const std::string& name);

// Holds the Python module. It comes last on PYTHONPATH.
std::string PythonFolder(const protocol::WorkerConfig& config);

// The command, and `resumeArgs` if there is a checkpoint to resume from.
std::vector<std::string> ArgumentsFor(const Program& program, const StartRanks& start);

// The pod's variables, with torchrun's for a rank, or with those that torchrun reads under PerWorker.
std::vector<std::string> EnvironmentFor(const Program& program, const StartRanks& start, int local_rank);

}  // namespace tender::agent
