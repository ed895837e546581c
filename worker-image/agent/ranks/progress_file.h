// The file in TENDER_PROGRESS. It is a plain file, so writing to it never waits for the agent.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "agent/sys/line_splitter.h"
#include "base/fd.h"
#include "protocol/progress.h"

namespace tender::agent {

class ProgressFile {
 public:
  // Creates it empty, in place of any earlier one. Throws std::system_error.
  explicit ProgressFile(const std::string& path);

  // The lines since the last call, less those that are not progress. Of many it keeps the first, the last
  // few, the last with each set of keys, and those that tell of an event. Frees the disk space of what it has
  // read.
  std::vector<protocol::ProgressLine> Read();
  // The same as text, with the last `most` in place of the last few.
  std::vector<std::string> ReadLines(size_t most);

 private:
  std::string ReadNewBytes();
  std::string ReadAt(off_t offset, off_t count) const;
  bool WasWrittenAnew(off_t size) const;
  void StartOver();
  void FreeSpace();

  std::string path_;
  Fd fd_;
  off_t offset_ = 0;
  off_t freed_ = 0;
  std::string head_;  // All that has been read, while that is no more than a line may be.
  LineSplitter splitter_;
  bool warned_ = false;
};

}  // namespace tender::agent
