#include "agent/sys/log.h"

#include <spdlog/sinks/base_sink.h>

#include <cstdio>
#include <mutex>
#include <utility>

namespace tender::agent {
namespace {

class LineSink : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit LineSink(std::function<void(std::string_view)> write) : write_(std::move(write)) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    write_({line.data(), line.size()});
  }
  void flush_() override {}

  std::function<void(std::string_view)> write_;
};

}  // namespace

void SetUpLogging(std::function<void(std::string_view)> write) {
  if (!write) write = [](std::string_view line) { std::fwrite(line.data(), 1, line.size(), stderr); };
  auto logger = std::make_shared<spdlog::logger>("tender", std::make_shared<LineSink>(std::move(write)));
  logger->set_pattern("[tender] %H:%M:%S.%e %l: %v", spdlog::pattern_time_type::utc);
  spdlog::set_default_logger(std::move(logger));
}

}  // namespace tender::agent
