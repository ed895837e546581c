#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>

#include "plugin/top.h"

namespace {

using tender::plugin::Target;

void PassOn(CLI::App& command, Target& target, const std::string& names, const std::string& description) {
  const std::string flag = names.substr(names.find("--"));
  command.add_option_function<std::string>(
      names, [&target, flag](const std::string& value) { target.flags.push_back(flag + "=" + value); },
      description);
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Shows Tender's TrainingJobs, with your own kubectl and its access.", "kubectl tender");
  app.set_version_flag("--version", "kubectl-tender " TENDER_VERSION);
  app.require_subcommand(1);
  app.failure_message(CLI::FailureMessage::help);

  Target target;
  bool once = false;
  CLI::App& top = *app.add_subcommand("top", "Watch a job's progress, speed and bottleneck; q quits");
  top.add_option("JOB", target.job, "The TrainingJob's name")->required();
  PassOn(top, target, "-n,--namespace", "The job's namespace");
  PassOn(top, target, "--context", "The kubeconfig's context");
  PassOn(top, target, "--kubeconfig", "The kubeconfig file");
  top.add_flag("--once", once, "Print one plain frame, as when the output is no terminal");
  try {
    app.parse(argc, argv);
    return tender::plugin::Top(target, once);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
