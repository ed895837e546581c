// The token or client certificate of the moment.
#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>

#include "operator/kube/credentials.h"

namespace tender::kube {

struct Identity {
  std::string token;
  std::string certificate_pem;
  std::string key_pem;

  bool operator==(const Identity&) const = default;
};

// From the inline values and files alone: runs no plugin. Throws std::runtime_error.
Identity ReadIdentity(const Credentials& credentials);

// Reads files again every minute, and runs a plugin again when its answer expires. Any thread may call it.
class IdentitySource {
 public:
  using Clock = std::chrono::steady_clock;

  // `credentials` must outlive it.
  explicit IdentitySource(const Credentials& credentials) : credentials_(credentials) {}

  // Returns the same pointer for as long as the identity is the same. Throws std::runtime_error.
  std::shared_ptr<const Identity> Get(Clock::time_point deadline, const std::stop_token& stop);
  // The server answered 401 to `identity`, so the next Get() looks for another.
  void Refused(const std::shared_ptr<const Identity>& identity);

 private:
  void Refresh(std::unique_lock<std::mutex>& lock, Clock::time_point deadline, const std::stop_token& stop);

  const Credentials& credentials_;
  std::mutex mutex_;
  std::condition_variable_any refreshed_;
  bool refreshing_ = false;
  std::shared_ptr<const Identity> identity_;
  // Wall time, as a plugin's expiry is.
  std::chrono::system_clock::time_point stale_at_;
};

}  // namespace tender::kube
