#include "trainer/data/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "trainer/data/parts.h"

namespace tender::trainer::data {
namespace {

// The folders of the process's cgroup and of its ancestors. An empty `controller` means cgroup v2. Where a
// container has its own cgroup mounted as the top, only the last folder exists.
std::vector<std::string> CgroupFolders(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  const std::string top = root + "/sys/fs/cgroup/" + controller;
  const std::string wanted = "," + controller + ",";
  std::ifstream lines(root + "/proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path)) {
    if (("," + controllers + ",").find(wanted) == std::string::npos) continue;
    for (; path.starts_with('/'); path.resize(path.rfind('/'))) folders.push_back(top + path);
    folders.push_back(top);
  }
  return folders;
}

// Zero for a file that is absent, or says "max" or -1.
int64_t ReadLimit(const std::string& file, int word = 0) {
  std::ifstream words(file);
  int64_t value = 0;
  for (int i = 0; i <= word; ++i) words >> value;
  return words ? std::max<int64_t>(value, 0) : 0;
}

void Lower(int64_t& value, int64_t limit) {
  if (limit > 0) value = std::min(value, limit);
}

int64_t MemoryBytes(const std::string& root) {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const std::string& folder : CgroupFolders(root, "")) Lower(bytes, ReadLimit(folder + "/memory.max"));
  for (const std::string& folder : CgroupFolders(root, "memory")) {
    Lower(bytes, ReadLimit(folder + "/memory.limit_in_bytes"));
  }
  return bytes;
}

int Cpus(const std::string& root) {
  cpu_set_t allowed;
  int64_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                     : sysconf(_SC_NPROCESSORS_ONLN);
  const auto lower = [&](int64_t quota, int64_t period) {
    if (period > 0) Lower(cpus, DivideUp(quota, period));
  };
  for (const std::string& folder : CgroupFolders(root, "")) {
    lower(ReadLimit(folder + "/cpu.max"), ReadLimit(folder + "/cpu.max", 1));
  }
  for (const std::string& folder : CgroupFolders(root, "cpu")) {
    lower(ReadLimit(folder + "/cpu.cfs_quota_us"), ReadLimit(folder + "/cpu.cfs_period_us"));
  }
  return static_cast<int>(cpus);
}

}  // namespace

Machine ReadMachine(const std::string& root) { return {MemoryBytes(root), Cpus(root)}; }

}  // namespace tender::trainer::data
