#include "operator/kube/identity.h"

#include <algorithm>
#include <exception>
#include <optional>
#include <stdexcept>

#include "operator/kube/exec_plugin.h"
#include "operator/kube/tls.h"

namespace tender::kube {
namespace {

using WallClock = std::chrono::system_clock;

std::string Read(const Rotating& secret) {
  if (secret.file.empty()) return secret.value;
  try {
    std::string text = ReadCredentialFile(secret.file);
    if (text.find_first_not_of(" \t\r\n") == std::string::npos)
      throw std::runtime_error(secret.file + " is empty");
    return text;
  } catch (const std::runtime_error&) {
    if (secret.value.empty()) throw;
    return secret.value;
  }
}

Identity Checked(Identity identity) {
  std::string& token = identity.token;
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  token.erase(0, token.find_first_not_of(" \t\r\n"));
  if (std::ranges::any_of(token, [](unsigned char c) { return c < ' ' || c > '~'; })) {
    throw std::runtime_error("the token must be one line of ASCII text");
  }
  if (!identity.certificate_pem.empty()) CheckKeyPair(identity.certificate_pem, identity.key_pem);
  return identity;
}

}  // namespace

Identity ReadIdentity(const Credentials& credentials) {
  return Checked({Read(credentials.token), Read(credentials.certificate_pem), Read(credentials.key_pem)});
}

std::shared_ptr<const Identity> IdentitySource::Get(Clock::time_point deadline, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!refreshed_.wait_until(lock, stop, deadline, [this] { return !refreshing_; })) {
    throw std::runtime_error("the credential plugin has not answered yet");
  }
  if (!identity_ || WallClock::now() >= stale_at_) Refresh(lock, deadline, stop);
  return identity_;
}

void IdentitySource::Refused(const std::shared_ptr<const Identity>& identity) {
  const std::lock_guard lock(mutex_);
  if (identity == identity_) stale_at_ = {};
}

// Works unlocked, so that other callers keep their own deadlines while a plugin runs.
void IdentitySource::Refresh(std::unique_lock<std::mutex>& lock, Clock::time_point deadline,
                             const std::stop_token& stop) {
  refreshing_ = true;
  lock.unlock();
  PluginAnswer next{.expiry = WallClock::now() + std::chrono::minutes(1)};
  std::exception_ptr failure;
  try {
    if (credentials_.exec) next = RunPlugin(*credentials_.exec, deadline, stop);
    next.identity = credentials_.exec ? Checked(next.identity) : ReadIdentity(credentials_);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  lock.lock();
  refreshing_ = false;
  refreshed_.notify_all();
  if (failure) {
    // A file may be caught half replaced. What it held before is usually good for a while yet.
    if (identity_ && !credentials_.exec) return;
    std::rethrow_exception(failure);
  }
  if (!identity_ || *identity_ != next.identity) identity_ = std::make_shared<const Identity>(next.identity);
  stale_at_ = next.expiry;
}

}  // namespace tender::kube
