// A connection between two agents, carrying lines. It never blocks, and its buffers are bounded.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "agent/sys/event_loop.h"
#include "agent/sys/line_splitter.h"

namespace tender::agent {

class Link {
 public:
  // `on_ready` should call Pump, and may then destroy the link. The socket may still be connecting.
  Link(EventLoop& loop, Fd socket, std::function<void()> on_ready);

  // A failure, or a peer that has stopped reading, shows in the next Pump.
  void Send(std::string_view line);
  // Moves bytes both ways. Returns false once the link is closed or `on_line` has refused a line.
  bool Pump(const std::function<bool(std::string_view)>& on_line);

 private:
  void Flush();

  Fd socket_;
  EventLoop::Watch watch_;
  LineSplitter splitter_;
  std::string unsent_;
  bool broken_ = false;
};

}  // namespace tender::agent
