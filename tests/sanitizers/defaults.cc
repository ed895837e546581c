// The sanitizers' settings. They are linked in, since tests start programs with an empty environment.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>

#define COMMON_OPTIONS "log_path=" TENDER_SANITIZER_REPORTS "/report:log_exe_name=1"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

const char* __asan_default_options() {
  return COMMON_OPTIONS ":detect_stack_use_after_return=1:handle_abort=1";
}
const char* __ubsan_default_options() { return COMMON_OPTIONS ":print_stacktrace=1"; }
const char* __tsan_default_options() { return COMMON_OPTIONS; }

// At exit, cpprestsdk stops its threads without running or freeing the ends of the watches just cancelled.
const char* __lsan_default_suppressions() { return "leak:libcpprest.so"; }
const char* __lsan_default_options() { return "print_suppressions=0"; }

// The leak check stops all threads with ptrace, which it cannot do in a program that a test runs under
// strace.
int __lsan_is_turned_off() {
  std::array<char, 4096> status{};
  const int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  const bool known = read(file, status.data(), status.size() - 1) > 0;
  close(file);
  return static_cast<int>(known && std::strstr(status.data(), "TracerPid:\t0\n") == nullptr);
}
}
// NOLINTEND(readability-identifier-naming)
