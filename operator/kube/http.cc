#include "operator/kube/http.h"

#include <cpprest/http_client.h>
#include <cpprest/producerconsumerstream.h>
#include <pplx/threadpool.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>

#include "operator/kube/tls.h"
#include "operator/kube/url.h"

namespace tender::kube {
namespace {

namespace http = web::http;
namespace streams = Concurrency::streams;
using Clock = std::chrono::steady_clock;

// A stream's reader may fall this far behind before the socket is left unread.
constexpr size_t kMaxUnreadBytes = 256 << 10;

// Where cpprestsdk's thread leaves a reply for the calling thread. Unlike the buffer it extends, it never
// makes either wait for a full block, and it does not grow while its reader is busy.
class Mailbox : public streams::details::basic_producer_consumer_buffer<uint8_t> {
 public:
  explicit Mailbox(bool by_line) : basic_producer_consumer_buffer(0), by_line_(by_line) {}

  void Begin(const http::http_response& head) {
    int retry_after = 0;
    head.headers().match("Retry-After", retry_after);
    const std::lock_guard lock(mutex_);
    reply_.status = head.status_code();
    reply_.retry_after = std::chrono::seconds(std::max(retry_after, 0));
    Wake();
  }

  void End(std::string error) {
    {
      const std::lock_guard lock(mutex_);
      reply_.error = std::move(error);
      ended_ = true;
    }
    changed_.notify_one();
  }

  // Returns nothing if the reply had not ended in time.
  std::optional<Response> Await(Clock::time_point deadline, const LineHandler& on_line,
                                const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait_until(lock, stop, deadline, [this] { return ended_ || HasLines(); })) {
      if (!HasLines()) return std::move(reply_);
      const std::string lines = reply_.body.substr(0, line_bytes_);
      reply_.body.erase(0, std::exchange(line_bytes_, 0));
      Resume();
      lock.unlock();
      for (size_t start = 0; start < lines.size() && !stop.stop_requested();) {
        const size_t end = lines.find('\n', start);
        on_line({lines.data() + start, end - start});
        start = end + 1;
      }
      if (stop.stop_requested() || Clock::now() >= deadline) break;
      lock.lock();
    }
    return std::nullopt;
  }

  // Nobody will read any more.
  void Abandon() {
    const std::lock_guard lock(mutex_);
    by_line_ = false;
    Resume();
  }

 private:
  pplx::task<size_t> _putn(const uint8_t* data, size_t size) override {
    const std::string_view bytes(reinterpret_cast<const char*>(data), size);
    const std::lock_guard lock(mutex_);
    if (const size_t newline = by_line_ ? bytes.rfind('\n') : std::string_view::npos;
        newline != std::string_view::npos) {
      line_bytes_ = reply_.body.size() + newline + 1;
    }
    reply_.body.append(bytes);
    Wake();
    if (!HasLines() || line_bytes_ < kMaxUnreadBytes) return pplx::task_from_result(size);
    held_write_.emplace(pplx::task_completion_event<size_t>(), size);
    return pplx::create_task(held_write_->first);
  }

  bool HasLines() const { return by_line_ && reply_.ok() && line_bytes_ > 0; }

  void Wake() {
    if (HasLines()) changed_.notify_one();
  }

  void Resume() {
    if (held_write_) held_write_->first.set(held_write_->second);
    held_write_.reset();
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool by_line_;
  Response reply_;
  size_t line_bytes_ = 0;  // How much of the body is whole lines.
  bool ended_ = false;
  std::optional<std::pair<pplx::task_completion_event<size_t>, size_t>> held_write_;
};

// Runs `step`, which reads a task's result. An exception left unread in a task would end the process.
template <class Step>
void Observe(Mailbox& mailbox, Step step) {
  try {
    step();
  } catch (const std::exception& error) {
    mailbox.End(error.what());
  }
}

void DeliverTo(const std::shared_ptr<Mailbox>& mailbox, const pplx::task<http::http_response>& exchange) {
  exchange.then([mailbox](const pplx::task<http::http_response>& head) {
    Observe(*mailbox, [&] {
      const http::http_response response = head.get();
      mailbox->Begin(response);
      response.content_ready().then([mailbox](const pplx::task<http::http_response>& whole) {
        Observe(*mailbox, [&] {
          whole.get();
          mailbox->End("");
        });
      });
    });
  });
}

// Ends an exchange that its caller leaves early.
class Canceller {
 public:
  explicit Canceller(std::shared_ptr<Mailbox> mailbox) : mailbox_(std::move(mailbox)) {}
  Canceller(const Canceller&) = delete;
  Canceller& operator=(const Canceller&) = delete;

  ~Canceller() {
    if (!mailbox_) return;
    // On cpprestsdk's own thread, so that it cannot race with the exchange.
    pplx::create_task([source = source_, mailbox = mailbox_] {
      source.cancel();
      mailbox->Abandon();
    });
  }

  pplx::cancellation_token token() const { return source_.get_token(); }
  void Dismiss() { mailbox_.reset(); }

 private:
  std::shared_ptr<Mailbox> mailbox_;
  pplx::cancellation_token_source source_;
};

// When a kept-alive connection closes before the reply, cpprestsdk sends the request again, unless it cannot
// rewind the body. This one it cannot.
void SetBodyOnce(http::http_request& message, const Request& request) {
  streams::producer_consumer_buffer<uint8_t> body(request.body.size());
  body.putn_nocopy(reinterpret_cast<const uint8_t*>(request.body.data()), request.body.size()).wait();
  message.set_body(body.create_istream(), request.body.size(), request.content_type);
}

http::http_headers CommonHeaders(const Credentials& credentials, const Identity& identity) {
  http::http_headers headers;
  headers.add("Accept", kJson);
  headers.add("User-Agent", "tender-operator/" TENDER_VERSION);
  if (!identity.token.empty()) headers.add("Authorization", "Bearer " + identity.token);
  // cpprestsdk takes the TLS server name from this header.
  if (!credentials.tls_server_name.empty()) headers.add("Host", credentials.tls_server_name);
  for (const auto& [name, value] : credentials.headers) {
    // add() would join repeats with commas, and the API server would read one group of that name.
    std::string& lines = headers[name];
    if (!lines.empty()) lines.append("\r\n").append(name).append(": ");
    lines.append(value);
  }
  return headers;
}

std::string Address(const Url& url) {
  return (url.tls ? "https://" : "http://") + url.host + ":" + std::to_string(url.port) + url.path;
}

web::web_proxy Proxy(const std::string& text) {
  const Url url = ParseUrl(text, "the proxy");
  web::web_proxy proxy{web::uri(Address(url))};
  if (!url.user.empty()) proxy.set_credentials({url.user, url.password});
  return proxy;
}

}  // namespace

struct ConnectionPool::State {
  std::shared_ptr<TlsPolicy> tls;
  http::http_headers headers;
  http::client::http_client client;
};

ConnectionPool::ConnectionPool(const Credentials& credentials, const Identity& identity) {
  // Nothing blocks on cpprestsdk's threads, so one is enough, and an exchange's steps need no hand-overs.
  static std::once_flag started;
  std::call_once(started, [] {
    crossplat::threadpool::initialize_with_threads(1);
    pplx::get_ambient_scheduler();  // Made on first use otherwise, behind a lock that TSan cannot see.
  });

  const Url server = ParseUrl(credentials.server, "the server");
  const std::string& name = credentials.tls_server_name.empty() ? server.host : credentials.tls_server_name;
  auto tls = std::make_shared<TlsPolicy>(credentials, name, identity);
  http::client::http_client_config config;
  config.set_ssl_context_callback(
      [tls](boost::asio::ssl::context& context) { tls->Apply(context.native_handle()); });
  config.set_validate_certificates(!credentials.skip_tls_verify);
  config.set_tlsext_sni_enabled(!IsIpAddress(name));
  config.set_max_redirects(0);  // It would pass our token to any host.
  // This measures only silence, and would end an idle watch. Exchange() keeps the real deadline.
  config.set_timeout(std::chrono::minutes(10));
  if (!credentials.proxy_url.empty()) config.set_proxy(Proxy(credentials.proxy_url));
  state_ = std::make_unique<State>(
      State{std::move(tls), CommonHeaders(credentials, identity), {web::uri(Address(server)), config}});
}

ConnectionPool::~ConnectionPool() = default;

Response ConnectionPool::Exchange(const Request& request, Clock::time_point deadline,
                                  const LineHandler& on_line, const std::stop_token& stop) {
  const auto mailbox = std::make_shared<Mailbox>(on_line != nullptr);
  http::http_request message(request.method);
  message.set_request_uri(request.path);
  message.headers() = state_->headers;
  if (!request.body.empty()) SetBodyOnce(message, request);
  message.set_response_stream(streams::streambuf<uint8_t>(mailbox).create_ostream());

  Canceller canceller(mailbox);
  DeliverTo(mailbox, state_->client.request(message, canceller.token()));
  std::optional<Response> reply = mailbox->Await(deadline, on_line, stop);
  if (!reply)
    return {.error = stop.stop_requested() ? "the request was cancelled" : "it did not answer in time"};
  canceller.Dismiss();
  if (reply->error.empty()) return std::move(*reply);
  if (std::string refusal = state_->tls->Refusal(); !refusal.empty()) return {.error = std::move(refusal)};
  const bool unanswered = reply->error.starts_with("cannot rewind");
  return {.error = unanswered ? "the connection closed before the reply" : reply->error};
}

}  // namespace tender::kube
