// Answers HTTP GETs with JSON, on a thread of its own.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

namespace tender::agent {

// Its memory is bounded whatever clients do: a request has at most 4 KiB and 5 seconds, a connection serves
// one request, and the 65th connection closes the oldest.
class HttpServer {
 public:
  // From path to body. Called on the server's thread; an exception becomes status 500.
  using Routes = std::map<std::string, std::function<std::string()>>;

  // Throws std::system_error, with EADDRINUSE if the port is taken.
  HttpServer(int port, Routes routes);
  // No route is running, or will run, once this returns.
  ~HttpServer();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace tender::agent
