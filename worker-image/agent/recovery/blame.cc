#include "agent/recovery/blame.h"

#include <algorithm>
#include <array>

namespace tender::agent {
namespace {

bool HasFatalCode(const Casualty& casualty, const protocol::RestartSettings& restart) {
  return std::ranges::count(restart.fatal_exit_codes, casualty.failure.exit_code) > 0;
}

int Weight(const Casualty& casualty, const protocol::RestartSettings& restart) {
  if (casualty.fatal) return 3;
  if (casualty.lost_peer) return 0;
  return HasFatalCode(casualty, restart) ? 2 : 1;
}

}  // namespace

std::string NameOf(std::optional<int> rank, int worker) {
  return rank ? "rank " + std::to_string(*rank) : "worker " + std::to_string(worker);
}

bool BlamesPeer(std::string_view log_tail) {
  static constexpr auto kPhrases = std::to_array<std::string_view>({
      "onnection closed by peer",
      "onnection reset by peer",
      "Connection closed by remote peer",
      "Connection was likely closed",
      "Broken pipe",
      "ncclRemoteError",
      "remote process exited",
  });
  return std::ranges::any_of(kPhrases, [&](auto phrase) { return log_tail.find(phrase) != log_tail.npos; });
}

bool ExplainsBetter(const Casualty& later, const Casualty& earlier,
                    const protocol::RestartSettings& restart) {
  return Weight(later, restart) > Weight(earlier, restart);
}

std::optional<Cause> FatalCause(const Casualty& casualty, const protocol::RestartSettings& restart) {
  const protocol::RankFailure& failure = casualty.failure;
  if (casualty.fatal) return Cause{failure.reason, failure.message};
  if (!HasFatalCode(casualty, restart)) return std::nullopt;
  return Cause{"FatalExitCode", failure.message +
                                    ", and spec.restart.fatalExitCodes lists that code. "
                                    "status.lastFailure has the end of its log"};
}

std::optional<Cause> LimitExceeded(const protocol::Report& report, const protocol::Roster& roster) {
  const int failures = static_cast<int>(report.failed_attempts.size()) + roster.pod_failures;
  if (failures <= roster.restart.limit) return std::nullopt;
  std::string message = std::to_string(failures) + (failures == 1 ? " failure exceeds" : " failures exceed") +
                        " spec.restart.limit of " + std::to_string(roster.restart.limit) + ". ";
  if (report.last_failure) {
    message += "In attempt " + std::to_string(report.last_failure->attempt) + ", " +
               report.last_failure->message + ". ";
  }
  return Cause{"RestartLimitExceeded", message + "Fix the cause in status.lastFailure, or raise the limit"};
}

}  // namespace tender::agent
