#include "agent/checkpoint/listing.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

namespace tender::agent {
namespace {

namespace fs = std::filesystem;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// Removes the leading run of digits from `text`, and returns it without leading zeros.
std::string_view TakeNumber(std::string_view& text) {
  std::string_view number = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(number.size());
  number.remove_prefix(std::min(number.find_first_not_of('0'), number.size()));
  return number;
}

bool IsScratch(const fs::path& name) {
  const std::string extension = name.extension();
  return extension == ".tmp" || extension == ".temp" || extension == ".part" || extension == ".partial" ||
         name == "lost+found";
}

void AddMatches(const std::string& dir, const std::string& glob, std::vector<std::string>& matches) {
  std::error_code error;
  const fs::directory_iterator entries(dir, error);
  if (error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory) return;
  if (error) throw fs::filesystem_error("cannot list checkpoints", dir, error);
  for (const fs::directory_entry& entry : entries) {
    const fs::path name = entry.path().filename();
    if (fnmatch(glob.c_str(), name.c_str(), FNM_PERIOD) == 0 && !IsScratch(name))
      matches.push_back(entry.path());
  }
}

// Extensions count last, so that Lightning's "last-v1.ckpt" follows "last.ckpt".
bool IsOlder(const std::string& a, const std::string& b) {
  const std::string stem_a = fs::path(a).replace_extension();
  const std::string stem_b = fs::path(b).replace_extension();
  return stem_a == stem_b ? NaturalLess(a, b) : NaturalLess(stem_a, stem_b);
}

}  // namespace

bool NaturalLess(std::string_view a, std::string_view b) {
  const bool tie_break = a < b;  // Between "01" and "1".
  while (!a.empty() && !b.empty()) {
    if (IsDigit(a.front()) && IsDigit(b.front())) {
      const std::string_view x = TakeNumber(a);
      const std::string_view y = TakeNumber(b);
      if (x != y) return x.size() != y.size() ? x.size() < y.size() : x < y;
    } else {
      if (a.front() != b.front()) return a.substr(0, 1) < b.substr(0, 1);
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? tie_break : a.empty();
}

std::vector<std::string> ListCheckpoints(const std::string& dir, const std::string& pattern) {
  std::vector<std::string> paths = {dir};
  for (const fs::path& glob : fs::path(pattern).relative_path()) {
    if (glob.empty() || glob == ".") continue;
    std::vector<std::string> matches;
    for (const std::string& path : paths) AddMatches(path, glob, matches);
    paths = std::move(matches);
  }
  std::erase(paths, dir);
  std::ranges::sort(paths, [](const std::string& a, const std::string& b) { return IsOlder(b, a); });
  return paths;
}

}  // namespace tender::agent
