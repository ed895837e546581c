#include "protocol/roster.h"

#include "protocol/json_fields.h"

namespace tender::protocol {

template <class V>
void Fields(V& v, RestartSettings& s) {
  v("limit", s.limit);
  v("fatalExitCodes", s.fatal_exit_codes);
  v("hangTimeoutSeconds", s.hang_timeout_seconds);
}

template <class V>
void Fields(V& v, Roster& r) {
  v("number", r.number);
  v("coordinatorIP", r.coordinator_ip);
  v("coordinatorUID", r.coordinator_uid);
  v("restart", r.restart);
  v("members", r.members);
  v("nextAttempt", r.next_attempt);
  v("failedAttempts", r.failed_attempts);
  v("podFailures", r.pod_failures);
}

std::string Encode(const Roster& roster) { return EncodeVersioned(roster); }
Roster ParseRoster(std::string_view text) { return ParseVersioned<Roster>(text); }

}  // namespace tender::protocol
