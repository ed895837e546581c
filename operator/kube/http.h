// HTTP exchanges with one server. This is all that Tender asks of cpprestsdk, and only http.cc includes it.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string_view>

#include "operator/kube/client.h"
#include "operator/kube/credentials.h"
#include "operator/kube/identity.h"

namespace tender::kube {

using LineHandler = std::function<void(std::string_view)>;

// Keeps connections alive between exchanges. Any thread may use it.
class ConnectionPool {
 public:
  // Throws std::exception if the credentials are unusable.
  ConnectionPool(const Credentials& credentials, const Identity& identity);
  ~ConnectionPool();

  // Blocks until the reply has ended, `deadline` passes or `stop` is set. If `on_line` is set, it gets the
  // whole lines of a successful reply on this thread, in place of `body`. Sets `error` only when `status` is
  // 0. Throws std::exception if the request cannot be sent at all.
  Response Exchange(const Request& request, std::chrono::steady_clock::time_point deadline,
                    const LineHandler& on_line, const std::stop_token& stop);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tender::kube
