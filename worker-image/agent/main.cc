#include <CLI/CLI.hpp>
#include <exception>
#include <string>

#include "agent/sys/files.h"
#include "agent/sys/log.h"

namespace tender::agent {
namespace {

// Each adds a subcommand, whose callback stores the program's exit code.

void AddInstall(CLI::App& app) {
  CLI::App* install = app.add_subcommand("install", "Copy this program into a folder");
  const CLI::Option* dir = install->add_option("DIR", "Where to put tender-agent")->required();
  install->callback([dir] { InstallSelf(dir->as<std::string>()); });
}

int Main(int argc, char** argv) {
  CLI::App app("Prepares and supervises the workers of a TrainingJob. The operator starts it.",
               "tender-agent");
  app.set_version_flag("--version", TENDER_VERSION);
  app.require_subcommand(1);
  int exit_code = 0;
  AddInstall(app);
  CLI11_PARSE(app, argc, argv);
  return exit_code;
}

}  // namespace
}  // namespace tender::agent

int main(int argc, char** argv) {
  tender::agent::SetUpLogging();
  try {
    return tender::agent::Main(argc, argv);
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    return 1;
  }
}
