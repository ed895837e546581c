#include "agent/ranks/progress_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "agent/sys/log.h"
#include "protocol/endpoints.h"

namespace tender::agent {
namespace {

constexpr size_t kMaxLineBytes = 8 << 10;
constexpr off_t kMaxReadBytes = 256 << 10;
constexpr off_t kFreeEveryBytes = 1 << 20;
constexpr size_t kLastLines = 8;
constexpr size_t kEventLines = 32;
constexpr size_t kMostKinds = 64;

bool TellsOfEvent(std::string_view line) {
  return line.find("heckpoint\"") != line.npos || line.find("\"resumedFrom\"") != line.npos ||
         line.find("\"fatal\"") != line.npos;
}

// A hash of the line's keys and its rank, so that a rare line, such as an epoch's accuracy, stands out.
size_t KindOf(std::string_view line) {
  size_t kind = 0;
  for (size_t end = line.find("\":"); end != line.npos && end > 0; end = line.find("\":", end + 2)) {
    const size_t begin = line.rfind('"', end - 1) + 1;
    std::string_view key = line.substr(begin, end - begin);
    if (key == "rank") key = line.substr(begin, line.find(',', end) - begin);
    kind = kind * 31 + std::hash<std::string_view>{}(key);
  }
  return kind;
}

Fd CreateAfresh(const std::string& path) {
  unlink(path.c_str());
  Fd fd = Open(path, O_RDWR | O_CREAT | O_EXCL);
  fchmod(fd.Get(), 0666);  // An image's entry point may switch to another user.
  return fd;
}

}  // namespace

ProgressFile::ProgressFile(const std::string& path)
    : path_(path), fd_(CreateAfresh(path)), splitter_(kMaxLineBytes) {}

std::vector<std::string> ProgressFile::ReadLines(size_t most) {
  // Parsing every line of a fast loop would cost more than the agent may use, and the counters are running
  // totals.
  std::vector<std::string> lines;
  splitter_.Feed(ReadNewBytes(), [&](std::string_view line) {
    if (!line.empty()) lines.emplace_back(line);
  });
  if (lines.size() <= most) return lines;

  std::vector<std::string> kept;
  std::set<size_t> kinds;
  size_t events = 0;
  for (size_t i = lines.size(); i-- > 0;) {
    const bool last_of_kind = kinds.size() < kMostKinds && kinds.insert(KindOf(lines[i])).second;
    if (i == 0 || i + most >= lines.size() || last_of_kind ||
        (TellsOfEvent(lines[i]) && ++events <= kEventLines))
      kept.push_back(std::move(lines[i]));
  }
  std::ranges::reverse(kept);
  return kept;
}

std::vector<protocol::ProgressLine> ProgressFile::Read() {
  std::vector<protocol::ProgressLine> lines;
  for (const std::string& text : ReadLines(kLastLines)) {
    try {
      lines.push_back(protocol::ParseProgressLine(text));
    } catch (const protocol::FormatError& error) {
      if (!std::exchange(warned_, true)) spdlog::warn("ignoring bad lines in {}: {}", path_, error.what());
    }
  }
  return lines;
}

std::string ProgressFile::ReadNewBytes() {
  struct stat now {};
  if (fstat(fd_.Get(), &now) != 0) return {};
  if (WasWrittenAnew(now.st_size)) StartOver();
  if (now.st_size - offset_ > kMaxReadBytes) {
    offset_ = now.st_size - kMaxReadBytes;
    splitter_.SkipGap();
  }
  std::string bytes = ReadAt(offset_, now.st_size - offset_);
  offset_ += std::ssize(bytes);
  head_ = std::cmp_less_equal(offset_, kMaxLineBytes) ? head_ + bytes : "";
  if (offset_ - freed_ >= kFreeEveryBytes) FreeSpace();
  return bytes;
}

std::string ProgressFile::ReadAt(off_t offset, off_t count) const {
  std::string bytes(count, '\0');
  if (count > 0) bytes.resize(std::max<ssize_t>(0, pread(fd_.Get(), bytes.data(), bytes.size(), offset)));
  return bytes;
}

// By a program that writes with ">" instead of ">>". Neither the size nor the time need show it.
bool ProgressFile::WasWrittenAnew(off_t size) const {
  return size < offset_ || ReadAt(0, std::ssize(head_)) != head_;
}

void ProgressFile::StartOver() {
  offset_ = freed_ = 0;
  head_.clear();
  splitter_ = LineSplitter(kMaxLineBytes);
}

void ProgressFile::FreeSpace() {
  freed_ = offset_;
  // A hole loses nothing that is being appended. Truncating may lose a line, so it is the second choice.
  if (fallocate(fd_.Get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, offset_) != 0 &&
      ftruncate(fd_.Get(), 0) == 0) {
    StartOver();
  }
}

}  // namespace tender::agent
