#include "agent/sys/line_splitter.h"

#include <algorithm>

namespace tender::agent {

void LineSplitter::Feed(std::string_view bytes, const OnLine& on_line) {
  if (after_gap_) {
    const size_t end = bytes.find_first_of("\r\n");
    if (end == bytes.npos) return;
    after_gap_ = false;
    after_return_ = bytes[end] == '\r';
    bytes.remove_prefix(end + 1);
  }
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

void LineSplitter::SkipGap() {
  partial_.clear();
  after_gap_ = true;
}

}  // namespace tender::agent
