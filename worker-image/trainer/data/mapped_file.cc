#include "trainer/data/mapped_file.h"

#include <unistd.h>

#include <csignal>
#include <mutex>
#include <utility>
#include <vector>

namespace tender::trainer::data {
namespace {

struct sigaction earlier_action;

}  // namespace

MappedFile::MappedFile(int fd, const std::string& path, int64_t size_bytes)
    : mapping_(Mapping::OfFile(fd, path, size_bytes)) {
  static std::once_flag installed;
  std::call_once(installed, [] {
    struct sigaction action = {};
    action.sa_handler = OnBusError;
    sigaction(SIGBUS, &action, &earlier_action);
  });
  const int64_t page_start = (size_bytes - 1) / getpagesize() * getpagesize();
  std::vector<std::byte> page(size_bytes - page_start);
  ReadAt(fd, path, page_start, page);
  while (page.size() > 1 && page.back() == std::byte{0}) page.pop_back();
  witness_at_ = page_start + std::ssize(page) - 1;
  witness_ = page.back();
}

void MappedFile::OnBusError(int signal) {
  // The jump restores no mask, since saving one would take a system call. ThreadSanitizer ignores SA_NODEFER.
  sigset_t own;
  sigemptyset(&own);
  sigaddset(&own, signal);
  pthread_sigmask(SIG_UNBLOCK, &own, nullptr);
  if (sigjmp_buf* place = std::exchange(escape_, nullptr)) siglongjmp(*place, 1);
  sigaction(signal, &earlier_action, nullptr);
  raise(signal);
}

}  // namespace tender::trainer::data
