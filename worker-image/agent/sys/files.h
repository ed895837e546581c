// Small files, read and written whole. Failures throw std::system_error naming the path.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace tender::agent {

// At most the first `max_bytes`. Unset if the file does not exist.
std::optional<std::string> ReadFile(const std::string& path, size_t max_bytes = 1 << 20);

// Readers, and the disk after a power cut, hold the old content or the new, never a mixture. Writers on
// several machines may race.
void WriteFileAtomically(const std::string& path, std::string_view content, mode_t mode = 0644);

// Writes in place, because the kubelet mounts the file itself. Never throws: a failure is logged.
void WriteTerminationMessage(const std::string& path, std::string_view message);

// Copies the running program to DIR/tender-agent, for any user to run. Creates DIR if it is missing.
void InstallSelf(const std::string& dir);

}  // namespace tender::agent
