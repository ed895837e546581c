#include "agent/sys/line_splitter.h"

#include <algorithm>

namespace tender::agent {

void LineSplitter::Feed(std::string_view bytes, const OnLine& on_line) {
  while (!bytes.empty()) {
    const std::string_view room = bytes.substr(0, max_bytes_ - partial_.size());
    const size_t length =
        std::ranges::find_if(room, [](char c) { return c == '\n' || c == '\r'; }) - room.begin();
    partial_.append(bytes.substr(0, length));
    bytes.remove_prefix(length);
    if (bytes.empty()) return;

    const char end = bytes.front();
    if (end == '\n' || end == '\r') bytes.remove_prefix(1);
    if (partial_.empty() && end == '\n' && !after_return_) on_line({});
    Flush(on_line);
    after_return_ = end == '\r';
  }
}

void LineSplitter::Flush(const OnLine& on_line) {
  if (!partial_.empty()) on_line(partial_);
  partial_.clear();
}

}  // namespace tender::agent
