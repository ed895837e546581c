#include "agent/sys/http_server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

// Boost 1.74's Asio uses std::exchange without including this.
#include <utility>
// clang-format off
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
// clang-format on
#include <array>
#include <chrono>
#include <deque>
#include <vector>

#include "agent/sys/error.h"
#include "agent/sys/log.h"
#include "agent/sys/socket.h"
#include "agent/sys/thread.h"

namespace tender::agent {
namespace {

namespace http = boost::beast::http;
using Clock = std::chrono::steady_clock;

constexpr size_t kMaxConnections = 64;
constexpr size_t kMaxRequestBytes = 4 << 10;
constexpr auto kPatience = std::chrono::seconds(5);

std::string Response(std::string_view status, std::string_view body = {}) {
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: application/json\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}",
      status, body.size(), body);
}

// Empty while the request is incomplete.
std::string Answer(const HttpServer::Routes& routes, const std::string& request) {
  http::request_parser<http::empty_body> parser;
  boost::beast::error_code error;
  parser.put(boost::asio::const_buffer(request.data(), request.size()), error);
  if (error == http::error::need_more && request.size() < kMaxRequestBytes) return {};
  if (error) return Response("400 Bad Request");
  if (parser.get().method() != http::verb::get) return Response("405 Method Not Allowed");
  const auto target = parser.get().target();
  const auto route = routes.find({target.data(), target.size()});
  if (route == routes.end()) return Response("404 Not Found");
  try {
    return Response("200 OK", route->second());
  } catch (const std::exception&) {
    return Response("500 Internal Server Error");
  }
}

struct Connection {
  Fd fd;
  Clock::time_point deadline;
  std::string request;
  std::string unsent;
};

// Returns whether the connection has more to do.
bool Advance(Connection& connection, const HttpServer::Routes& routes) {
  if (connection.unsent.empty()) {
    std::array<char, kMaxRequestBytes> block;
    const ssize_t count =
        recv(connection.fd.Get(), block.data(), block.size() - connection.request.size(), 0);
    if (count <= 0) return count < 0 && errno == EAGAIN;
    connection.unsent = Answer(routes, connection.request.append(block.data(), count));
    if (connection.unsent.empty()) return true;
  }
  const ssize_t sent =
      send(connection.fd.Get(), connection.unsent.data(), connection.unsent.size(), MSG_NOSIGNAL);
  if (sent < 0) return errno == EAGAIN;
  return !connection.unsent.erase(0, sent).empty();
}

}  // namespace

class HttpServer::Loop {
 public:
  Loop(int port, Routes routes)
      : routes_(std::move(routes)),
        listener_(Listen(port)),
        wake_(Check(eventfd(0, EFD_CLOEXEC), "create an eventfd")),
        thread_(StartThread([this](const std::stop_token& stop) {
          const std::stop_callback wake(stop, [this] { eventfd_write(wake_.Get(), 1); });
          while (!stop.stop_requested()) Turn();
        })) {}

 private:
  void Turn() {
    std::vector<pollfd> watched;
    watched.reserve(connections_.size() + 2);
    for (const Connection& connection : connections_) {
      watched.push_back(
          {connection.fd.Get(), static_cast<short>(connection.unsent.empty() ? POLLIN : POLLOUT)});
    }
    watched.push_back({wake_.Get(), POLLIN});
    watched.push_back({listener_.Get(), POLLIN});
    poll(watched.data(), watched.size(), connections_.empty() ? -1 : 1000);

    for (size_t i = 0; i < connections_.size(); ++i) {
      Connection& connection = connections_[i];
      const bool done = watched[i].revents != 0 && !Advance(connection, routes_);
      if (done || Clock::now() > connection.deadline) connection.fd = Fd();
    }
    std::erase_if(connections_, [](const Connection& connection) { return !connection.fd; });
    if (watched.back().revents != 0) Admit();
  }

  // One a turn, so that a newcomer is served before later ones can push it out.
  void Admit() {
    Fd fd = Accept(listener_);
    if (!fd) return;
    if (connections_.size() == kMaxConnections) connections_.pop_front();
    connections_.push_back({std::move(fd), Clock::now() + kPatience});
  }

  Routes routes_;
  Fd listener_;
  Fd wake_;
  std::deque<Connection> connections_;
  std::jthread thread_;
};

HttpServer::HttpServer(int port, Routes routes) : loop_(std::make_unique<Loop>(port, std::move(routes))) {}
HttpServer::~HttpServer() = default;

}  // namespace tender::agent
