// TCP sockets. All are non-blocking, and closed when a child process starts.
#pragma once

#include <string>

#include "agent/sys/fd.h"

namespace tender::agent {

// Listens on every IPv4 and IPv6 address. Throws std::system_error, with EADDRINUSE if the port is taken.
Fd Listen(int port);

// Empty when no connection is waiting.
Fd Accept(const Fd& listener);

// Starts to connect to an IPv4 or IPv6 literal; names are never looked up. Empty if that fails at once.
Fd Connect(const std::string& ip, int port);

}  // namespace tender::agent
