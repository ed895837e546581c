// Plain HTTP with pods, probes and scrapers, on one thread. No peer can make it block or hold much memory.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>

namespace tender::controller {

struct HttpReply {
  int status = 0;  // 0 if none came; `body` then says why.
  std::string body;
};

// Any thread may call any method. Callbacks run on the loop's own thread, and none runs after its destructor.
class HttpLoop {
 public:
  HttpLoop();
  ~HttpLoop();

  struct Target {
    std::string ip;
    int port;
    std::string path;
    size_t max_bytes;
    std::chrono::milliseconds timeout;  // For the whole exchange.
  };
  void Get(const Target& target, std::function<void(HttpReply)> done);

  // Answers GETs on every address. Throws std::runtime_error if the port is taken.
  void Serve(int port, std::function<HttpReply(const std::string& path)> answer);

  void After(std::chrono::milliseconds delay, std::function<void()> callback);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tender::controller
