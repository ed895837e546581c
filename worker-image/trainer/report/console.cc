#include "trainer/report/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iomanip>
#include <sstream>

namespace tender::trainer {
namespace {

constexpr std::chrono::seconds kLineInterval(10);
constexpr char kEraseLine[] = "\r\x1b[K";

void Print(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

int TerminalColumns() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

bool CanRedraw() {
  const char* kind = std::getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

std::string FormatLine(const StepReport& report) {
  std::ostringstream line;
  line << "epoch " << report.epoch << '/' << report.epochs << "  step " << report.step << '/'
       << report.total_steps;
  if (report.loss) line << "  loss " << std::setprecision(4) << *report.loss;
  if (report.samples_per_second > 0) {
    const auto seconds = static_cast<int64_t>(report.remaining_seconds);
    line << "  " << std::fixed << std::setprecision(report.samples_per_second < 100 ? 1 : 0)
         << report.samples_per_second << " samples/s  " << std::setfill('0') << seconds / 3600 << ':'
         << std::setw(2) << seconds / 60 % 60 << ':' << std::setw(2) << seconds % 60 << " left";
  }
  return line.str();
}

std::string FormatBar(const StepReport& report, int columns) {
  const int64_t width = std::clamp(columns - 72, 8, 40);
  const int64_t full = std::min(width, width * report.step / std::max<int64_t>(report.total_steps, 1));
  const std::string bar =
      '[' + std::string(full, '#') + std::string(width - full, '.') + "] " + FormatLine(report);
  return bar.substr(0, std::max(columns - 1, 0));
}

Console::Console() : terminal_(CanRedraw()) {}

Console::~Console() {
  if (bar_visible_) Print("\n");
}

void Console::Say(const std::string& line) {
  const std::lock_guard lock(mutex_);
  Print((bar_visible_ ? kEraseLine : "") + line + '\n');
  bar_visible_ = false;
}

void Console::Show(const StepReport& report) {
  const std::lock_guard lock(mutex_);
  if (terminal_) {
    Print(kEraseLine + FormatBar(report, TerminalColumns()));
    bar_visible_ = true;
  } else if (const auto now = std::chrono::steady_clock::now(); now >= next_line_) {
    Print(FormatLine(report) + '\n');
    next_line_ = now + kLineInterval;
  }
}

}  // namespace tender::trainer
