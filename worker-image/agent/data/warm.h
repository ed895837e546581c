// Reads a dataset into the page cache, where it is charged to the reader's cgroup.
#pragma once

#include <cstdint>
#include <stop_token>
#include <string>

namespace tender::agent {

// Reads the file, or every file under the folder, at `path`, and returns the bytes read. Skips what it cannot
// read: the program will report that better. Returns within one 2 MiB read of a stop request.
int64_t WarmPageCache(const std::string& path, const std::stop_token& stop);

}  // namespace tender::agent
