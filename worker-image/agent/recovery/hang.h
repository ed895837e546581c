// Decides from the workers' vitals whether an attempt has hung.
#pragma once

#include <optional>
#include <vector>

#include "agent/recovery/messages.h"
#include "protocol/roster.h"

namespace tender::agent {

// `workers` are those that run the attempt, in order. The result lacks the attempt and the log tail.
//
// The job hangs when it has been silent for the timeout. Once it has reported progress, only progress breaks
// the silence; before that output does, if the user set the timeout. After a rank has exited 0, both do.
// One rank hangs when it has been stopped for the timeout, or has ceased to report while others go on.
std::optional<protocol::RankFailure> FindHang(const std::vector<const MemberStatus*>& workers,
                                              const protocol::RestartSettings& restart);

}  // namespace tender::agent
