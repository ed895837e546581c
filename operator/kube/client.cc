#include "operator/kube/client.h"

#include <exception>
#include <mutex>
#include <utility>

#include "operator/kube/http.h"
#include "operator/kube/identity.h"
#include "operator/kube/json_scan.h"
#include "operator/kube/tls.h"

namespace tender::kube {
namespace {

using Clock = std::chrono::steady_clock;

// The API server explains itself in a Status. A load balancer in front of it may send anything.
std::string Explain(const Response& response) {
  if (response.status == 401) return "the API server refused our credentials: renew the token or certificate";
  if (std::string message = StringMember(response.body, "message"); !message.empty()) return message;
  std::string text = "HTTP " + std::to_string(response.status);
  if (!response.body.empty()) text += ": ";
  for (const char c : response.body.substr(0, 200)) text += c >= ' ' && c <= '~' ? c : ' ';
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

}  // namespace

class Client::Transport {
 public:
  explicit Transport(Credentials credentials)
      : credentials_(std::move(credentials)), identities_(credentials_) {}

  Response Exchange(const Request& request, const LineHandler& on_line, const std::stop_token& stop) {
    if (stop.stop_requested()) return {.error = "the request was cancelled"};
    Response response;
    try {
      response = Authenticated(request, on_line, stop);
    } catch (const std::exception& error) {
      return {.error = error.what()};
    }
    if (response.status == 0) {
      response.error = "no reply from the API server at " + credentials_.server + ": " + response.error;
    } else if (!response.ok()) {
      response.error = Explain(response);
    }
    return response;
  }

 private:
  Response Authenticated(const Request& request, const LineHandler& on_line, const std::stop_token& stop) {
    const Clock::time_point deadline = Clock::now() + request.timeout;
    const auto send_as = [&](const std::shared_ptr<const Identity>& identity) {
      const auto pool = PoolFor(identity);
      Response response = pool->Exchange(request, deadline, on_line, stop);
      if (response.status == 0) Discard(pool);
      return response;
    };
    const auto identity = identities_.Get(deadline, stop);
    Response response = send_as(identity);
    if (response.status != 401) return response;
    identities_.Refused(identity);
    const auto renewed = identities_.Get(deadline, stop);
    return renewed == identity ? response : send_as(renewed);
  }

  std::shared_ptr<ConnectionPool> PoolFor(const std::shared_ptr<const Identity>& identity) {
    const std::lock_guard lock(mutex_);
    if (!pool_ || identity != pool_identity_) {
      pool_ = std::make_shared<ConnectionPool>(credentials_, *identity);
      pool_identity_ = identity;
    }
    return pool_;
  }

  // When one connection has died, the idle ones beside it probably have too, and each would cost a request.
  void Discard(const std::shared_ptr<ConnectionPool>& pool) {
    const std::lock_guard lock(mutex_);
    if (pool_ == pool) pool_.reset();
  }

  const Credentials credentials_;
  IdentitySource identities_;
  std::mutex mutex_;
  std::shared_ptr<ConnectionPool> pool_;
  std::shared_ptr<const Identity> pool_identity_;
};

Client::Client(Credentials credentials, Observer observer)
    : transport_(std::make_unique<Transport>(std::move(credentials))), observer_(std::move(observer)) {
  static std::once_flag hidden;
  std::call_once(hidden, HideSystemRoots);
}

Client::~Client() = default;

Response Client::Send(const Request& request, const std::stop_token& stop) {
  Response response = transport_->Exchange(request, nullptr, stop);
  if (observer_ && !stop.stop_requested()) observer_(request.method, response.status);
  return response;
}

Response Client::Stream(const std::string& path, std::chrono::seconds deadline,
                        const std::function<void(std::string_view)>& on_line, const std::stop_token& stop) {
  Response response =
      transport_->Exchange({.method = "GET", .path = path, .timeout = deadline}, on_line, stop);
  if (observer_ && !stop.stop_requested()) observer_("WATCH", response.status);
  return response;
}

}  // namespace tender::kube
