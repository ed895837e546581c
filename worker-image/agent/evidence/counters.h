// The kernel's running totals for this container, on cgroup v1 or v2.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "protocol/evidence.h"

namespace tender::agent {

// The folder of each controller's files. On cgroup v2 they are all one.
struct Cgroup {
  std::string memory;
  std::string cpu;
  std::string cpu_usage;
};
// `membership` is the text of /proc/self/cgroup.
Cgroup FindCgroup(const std::string& root, const std::string& membership);

// What this kernel does not offer is unset.
struct Counters {
  using Count = std::optional<int64_t>;

  Count memory_limit_bytes;
  Count memory_used_bytes;
  Count shm_bytes;
  std::optional<double> cpu_limit_cores;

  Count refault_pages;
  Count major_faults;
  Count periods;
  Count throttled_periods;
  Count used_micros;
  Count busy_micros;  // Of the cores that it may use, by anyone.
  Count io_stall_micros;
  Count memory_stall_micros;
  Count cpu_stall_micros;
  Count sent_bytes;
};
Counters ReadCounters(const Cgroup& cgroup);

// What happened between two readings, `seconds` apart. Pure.
protocol::KernelEvidence Between(const Counters& before, const Counters& after, double seconds);

}  // namespace tender::agent
