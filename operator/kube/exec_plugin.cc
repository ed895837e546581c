#include "operator/kube/exec_plugin.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <ctime>
#include <optional>
#include <stdexcept>
#include <system_error>

#include "operator/kube/json_scan.h"

namespace tender::kube {
namespace {

constexpr size_t kMaxOutputBytes = 1 << 20;
constexpr int kPollMilliseconds = 10;

std::vector<char*> Pointers(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Returns an error number. The child leads a new process group, and inherits no socket or blocked signal.
int Spawn(const ExecPlugin& plugin, int output, pid_t& pid) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  const int error = posix_spawnp(&pid, plugin.argv.front().c_str(), &files, &attributes,
                                 Pointers(plugin.argv).data(), Pointers(plugin.environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

class Child {
 public:
  explicit Child(const ExecPlugin& plugin) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "cannot start");
    output_ = ends[0];
    const int error = Spawn(plugin, ends[1], pid_);
    close(ends[1]);
    if (error == 0) return;
    close(output_);
    throw std::runtime_error(
        "cannot start: " + std::generic_category().message(error) + ". " +
        (plugin.install_hint.empty() ? "Install it, or correct the kubeconfig" : plugin.install_hint));
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  ~Child() {
    close(output_);
    if (status_) return;
    kill(-pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  // Waits briefly for output. Returns the wait status once the child has ended and all it wrote is in `text`.
  std::optional<int> Poll(std::string& text) {
    if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
    pollfd readable{.fd = at_end_ ? -1 : output_, .events = POLLIN};
    if (poll(&readable, 1, status_ ? 0 : kPollMilliseconds) <= 0) return status_;
    char block[4096];
    const ssize_t size = read(output_, block, sizeof block);
    if (size > 0) text.append(block, size);
    at_end_ = size == 0;
    return std::nullopt;
  }

 private:
  pid_t pid_ = 0;
  int output_ = -1;
  bool at_end_ = false;
  std::optional<int> status_;
};

std::string OutputOf(const ExecPlugin& plugin, std::chrono::steady_clock::time_point deadline,
                     const std::stop_token& stop) {
  Child child(plugin);
  std::string text;
  while (!stop.stop_requested() && std::chrono::steady_clock::now() < deadline) {
    const std::optional<int> status = child.Poll(text);
    if (text.size() > kMaxOutputBytes) throw std::runtime_error("printed more than 1 MiB");
    if (!status) continue;
    if (*status == 0) return text;
    const int code = WIFEXITED(*status) ? WEXITSTATUS(*status) : 128 + WTERMSIG(*status);
    throw std::runtime_error("failed with exit code " + std::to_string(code) + ": run it by hand to see why");
  }
  throw std::runtime_error("did not finish in time");
}

// RFC 3339. A fraction of a second is dropped, which errs on the early side.
std::chrono::system_clock::time_point ParseExpiry(const std::string& text) {
  std::tm time{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &time);
  while (rest != nullptr && (*rest == '.' || (*rest >= '0' && *rest <= '9'))) ++rest;
  if (rest == nullptr || strptime(rest, "%z", &time) == nullptr) {
    throw std::runtime_error("gave the expirationTimestamp \"" + text + "\", which is not an RFC 3339 time");
  }
  // "Never" is sometimes written as the year 9999, which the clock cannot hold.
  if (time.tm_year > 300) return std::chrono::system_clock::time_point::max();
  if (time.tm_year < 70) return {};
  const auto offset = time.tm_gmtoff;
  return std::chrono::system_clock::from_time_t(timegm(&time) - offset);
}

PluginAnswer ParseAnswer(const std::string& text, const std::string& api_version) {
  if (StringMember(text, "kind") != "ExecCredential" || StringMember(text, "apiVersion") != api_version) {
    throw std::runtime_error("must print an ExecCredential of " + api_version + " as JSON");
  }
  const std::string_view status = Member(text, "status");
  PluginAnswer answer{.identity = {StringMember(status, "token"),
                                   StringMember(status, "clientCertificateData"),
                                   StringMember(status, "clientKeyData")}};
  if (answer.identity.token.empty() && answer.identity.certificate_pem.empty()) {
    throw std::runtime_error("gave neither a token nor a client certificate");
  }
  if (const std::string expiry = StringMember(status, "expirationTimestamp"); !expiry.empty()) {
    answer.expiry = ParseExpiry(expiry);
  }
  return answer;
}

}  // namespace

PluginAnswer RunPlugin(const ExecPlugin& plugin, std::chrono::steady_clock::time_point deadline,
                       const std::stop_token& stop) {
  try {
    return ParseAnswer(OutputOf(plugin, deadline, stop), plugin.api_version);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("the credential plugin " + plugin.argv.front() + " " + error.what());
  }
}

}  // namespace tender::kube
