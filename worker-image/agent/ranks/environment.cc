#include "agent/ranks/environment.h"

#include <fmt/core.h>

#include <string_view>

#include "protocol/json_fields.h"

namespace tender::agent {
namespace {

using std::to_string;

std::string Replaced(std::string text, std::string_view mark, const std::string& value) {
  for (size_t at = 0; (at = text.find(mark, at)) != text.npos; at += value.size())
    text.replace(at, mark.size(), value);
  return text;
}

Variables Inherited(const std::vector<std::string>& environment) {
  Variables variables = Parsed(environment);
  variables.erase(protocol::kConfigVariable);
  variables.erase(protocol::kPodUidVariable);
  variables.erase(protocol::kPodIpVariable);
  return variables;
}

Variables ForSeat(const protocol::WorkerConfig& config, const StartRanks& start) {
  return {
      {"WORLD_SIZE", to_string(start.seats * config.processes)},
      {"LOCAL_WORLD_SIZE", to_string(config.processes)},
      {"GROUP_WORLD_SIZE", to_string(start.seats)},
      {"GROUP_RANK", to_string(start.seat)},
      {"NODE_RANK", to_string(start.seat)},
      {"MASTER_ADDR", start.master_ip},
      {"MASTER_PORT", to_string(config.master_port)},
  };
}

// Where seats move, the pod lacks a seat's variables, and so the kubelet has left $(NODE_RANK) and the like
// alone.
std::string WithSeat(std::string text, const protocol::WorkerConfig& config, const StartRanks& start) {
  if (!config.min_workers || text.find("$(") == text.npos) return text;
  for (const auto& [name, value] : ForSeat(config, start))
    text = Replaced(std::move(text), fmt::format("$({})", name), value);
  return text;
}

Variables ForEveryProcess(const protocol::WorkerConfig& config, const StartRanks& start, int local_rank) {
  return {
      {"TENDER_ATTEMPT", to_string(start.attempt)},
      {"TENDER_RESUME_FROM", start.resume_from},
      {"TENDER_PROGRESS", ScratchFile(config, local_rank, "progress.jsonl")},
  };
}

Variables ForRank(const protocol::WorkerConfig& config, const StartRanks& start, int local_rank) {
  const std::string rank = to_string(start.seat * config.processes + local_rank);
  return {
      {"RANK", rank},
      {"LOCAL_RANK", to_string(local_rank)},
      {"ROLE_RANK", rank},
      {"ROLE_NAME", "default"},
      {"ROLE_WORLD_SIZE", to_string(start.seats * config.processes)},
      {"TORCHELASTIC_RESTART_COUNT", to_string(start.attempt)},
      {"TORCHELASTIC_MAX_RESTARTS", to_string(start.restart_limit)},
      {"TORCHELASTIC_RUN_ID", config.job_uid},
      {"TORCHELASTIC_ERROR_FILE", ScratchFile(config, local_rank, "error.json")},
      {"TORCHELASTIC_USE_AGENT_STORE", "False"},  // Rank 0 hosts the store, so each attempt's is fresh.
  };
}

// Under PerProcess, a torchrun that hides in a script runs once for each rank, and so starts just that one.
Variables ForLauncher(const protocol::WorkerConfig& config, const StartRanks& start, int local_rank) {
  const int launchers = config.per_worker ? 1 : config.processes;
  return {
      {"PET_NNODES", to_string(start.seats * launchers)},
      {"PET_NPROC_PER_NODE", to_string(config.processes / launchers)},
      {"PET_NODE_RANK", to_string(start.seat * launchers + local_rank)},
      {"PET_MASTER_ADDR", start.master_ip},
      {"PET_MASTER_PORT", to_string(config.master_port)},
  };
}

// For python/_tender/channel.py.
std::string HookSettings(const protocol::WorkerConfig& config, const StartRanks& start, int local_rank) {
  const int launches = config.per_worker ? 1 : config.processes;
  return protocol::Dump({{"folder", ObservedFolder(config, local_rank)},
                         {"build_folders", BuildFoldersFile(config)},
                         {"checkpoints", config.checkpoint ? config.checkpoint->dir : ""},
                         {"own_disk", config.checkpoint && !config.checkpoint->url.empty()},
                         {"patience", std::chrono::duration<double>(start.patience).count()},
                         {"master", protocol::Json::array({start.master_ip, config.master_port})},
                         {"first_rank", start.seat * config.processes},
                         {"launch", start.seat * launches + local_rank},
                         {"launches", start.seats * launches},
                         {"separate_ranks", config.separate_ranks}});
}

void AddPython(const Program& program, const StartRanks& start, int local_rank, Variables& variables) {
  const protocol::WorkerConfig& config = program.config;
  std::string& path = variables["PYTHONPATH"];
  path += (path.empty() ? "" : ":") + PythonFolder(config);
  if (config.observe || program.may_stand_by) path.insert(0, PythonFolder(config) + "/startup:");
  if (program.may_stand_by) variables["TENDER_RECIPE"] = RecipeFile(config, local_rank);
  if (config.observe) variables["TENDER_OBSERVE"] = HookSettings(config, start, local_rank);
}

// As torchrun has them. The user's own values win.
Variables Tunables(const protocol::WorkerConfig& config) {
  return {{"PYTHONUNBUFFERED", "1"},
          {"TORCH_NCCL_ASYNC_ERROR_HANDLING", "1"},
          {"OMP_NUM_THREADS", to_string(config.threads)}};
}

}  // namespace

Variables Parsed(const std::vector<std::string>& environment) {
  Variables variables;
  for (const std::string& entry : environment) {
    const size_t equals = entry.find('=');
    if (equals != entry.npos) variables[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  return variables;
}

std::vector<std::string> Listed(const Variables& variables) {
  std::vector<std::string> environment;
  environment.reserve(variables.size());
  for (const auto& [name, value] : variables) environment.emplace_back(name).append("=").append(value);
  return environment;
}

std::string ObservedFolder(const protocol::WorkerConfig& config, int local_rank) {
  return ScratchFile(config, local_rank, "observed");
}

std::string RecipeFile(const protocol::WorkerConfig& config, int local_rank) {
  return ScratchFile(config, local_rank, "recipe.jsonl");
}

std::string BuildFoldersFile(const protocol::WorkerConfig& config) {
  return config.scratch_dir + "/build-folders";
}

std::string ScratchFile(const protocol::WorkerConfig& config, int local_rank, const std::string& name) {
  return config.scratch_dir + "/" + to_string(local_rank) + "-" + name;
}

std::string PythonFolder(const protocol::WorkerConfig& config) { return config.scratch_dir + "/python"; }

std::vector<std::string> ArgumentsFor(const Program& program, const StartRanks& start) {
  std::vector<std::string> arguments;
  arguments.reserve(program.command.size());
  for (const std::string& word : program.command) arguments.push_back(WithSeat(word, program.config, start));
  if (start.resume_from.empty() || !program.config.checkpoint) return arguments;
  for (const std::string& word : program.config.checkpoint->resume_args)
    arguments.push_back(Replaced(word, "{checkpoint}", start.resume_from));
  return arguments;
}

std::vector<std::string> EnvironmentFor(const Program& program, const StartRanks& start, int local_rank) {
  const protocol::WorkerConfig& config = program.config;
  // A merge keeps what is already there, so these go from strongest to weakest.
  Variables variables = ForEveryProcess(config, start, local_rank);
  variables.merge(ForLauncher(config, start, local_rank));
  if (!config.per_worker) variables.merge(ForRank(config, start, local_rank));
  variables.merge(ForSeat(config, start));
  for (const auto& [name, value] : Inherited(program.environment))
    variables.emplace(name, WithSeat(value, config, start));
  variables.merge(Tunables(config));
  AddPython(program, start, local_rank, variables);
  return Listed(variables);
}

}  // namespace tender::agent
