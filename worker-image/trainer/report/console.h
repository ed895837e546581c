// What a person sees: a bar that redraws itself on a terminal, and plain lines anywhere else.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

namespace tender::trainer {

struct StepReport {
  int64_t step = 0;
  int64_t total_steps = 0;
  int64_t epoch = 0;  // From 1.
  int64_t epochs = 0;
  std::optional<double> loss;
  double learning_rate = 0;
  double samples_per_second = 0;  // Of all ranks.
  double remaining_seconds = 0;
};

std::string FormatLine(const StepReport& report);
// Never wider than `columns`, or the terminal would wrap it and the next one not overwrite it.
std::string FormatBar(const StepReport& report, int columns);

// Writes to standard output. Any thread may call.
class Console {
 public:
  Console();
  ~Console();

  void Say(const std::string& line);
  // Without a terminal, prints the first report and then one every ten seconds.
  void Show(const StepReport& report);

 private:
  std::mutex mutex_;
  bool terminal_;
  bool bar_visible_ = false;
  std::chrono::steady_clock::time_point next_line_;
};

}  // namespace tender::trainer
