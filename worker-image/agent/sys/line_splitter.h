// Cuts a stream of bytes into lines, in bounded memory.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace tender::agent {

// A line ends at "\n", "\r\n", or the lone "\r" with which progress bars redraw. One that is longer than
// `max_bytes` comes out in pieces.
class LineSplitter {
 public:
  using OnLine = std::function<void(std::string_view)>;

  explicit LineSplitter(size_t max_bytes) : max_bytes_(max_bytes) {}

  void Feed(std::string_view bytes, const OnLine& on_line);
  // Ends an unfinished line, if there is one.
  void Flush(const OnLine& on_line);
  // Says that bytes are missing before the next ones. The lines on both edges of the gap are dropped.
  void SkipGap();

 private:
  size_t max_bytes_;
  std::string partial_;
  bool after_return_ = false;
  bool after_gap_ = false;
};

}  // namespace tender::agent
