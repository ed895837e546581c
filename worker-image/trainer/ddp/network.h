// What keeps a rendezvous quick, and independent of DNS.
#pragma once

#include <chrono>
#include <string>

namespace tender::trainer {

// If `master` is a literal address, stops this process from asking DNS anything. c10d looks up the name of
// each peer for its log lines, and waits out the resolver's timeouts when DNS is down. Call before any thread
// starts.
void AvoidDns(const std::string& master);

// Returns as soon as `master` accepts connections, where c10d would back off for up to a second. The result
// is this machine's address on that connection. A host name is left to c10d, and gives "". Throws at the
// timeout.
std::string AwaitMaster(const std::string& master, int port, std::chrono::seconds timeout);

}  // namespace tender::trainer
