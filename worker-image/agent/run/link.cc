#include "agent/run/link.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <utility>

namespace tender::agent {
namespace {

constexpr size_t kMaxLineBytes = 128 << 10;
constexpr size_t kMaxUnsentBytes = 2 * kMaxLineBytes;

}  // namespace

Link::Link(EventLoop& loop, Fd socket, std::function<void()> on_ready)
    : socket_(std::move(socket)), watch_(loop, socket_, std::move(on_ready)), splitter_(kMaxLineBytes) {}

void Link::Send(std::string_view line) {
  if (broken_) return;
  unsent_.append(line).push_back('\n');
  Flush();
}

bool Link::Pump(const std::function<bool(std::string_view)>& on_line) {
  if (!broken_) Flush();
  // Even a broken link is read to its end: a peer's last words often come just before it closes.
  std::array<char, 16 << 10> block;
  const ssize_t count = recv(socket_.Get(), block.data(), block.size(), 0);
  if (count <= 0) return count < 0 && errno == EAGAIN && !broken_;
  bool accepted = true;
  splitter_.Feed({block.data(), static_cast<size_t>(count)},
                 [&](std::string_view line) { accepted = accepted && on_line(line); });
  return accepted;
}

void Link::Flush() {
  const ssize_t sent =
      unsent_.empty() ? 0 : send(socket_.Get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  if (sent > 0) unsent_.erase(0, sent);
  broken_ = (sent < 0 && errno != EAGAIN) || unsent_.size() > kMaxUnsentBytes;
  if (broken_) shutdown(socket_.Get(), SHUT_RDWR);  // Makes it readable, so that Pump is called.
  watch_.Want(unsent_.empty() ? EPOLLIN : EPOLLIN | EPOLLOUT);
}

}  // namespace tender::agent
