// Looks after the whole of one node's cache.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/data/eviction.h"

namespace tender::agent {

// Keeps nothing that a restart would miss.
class Sweeper {
 public:
  // Opens `root` to every user. Throws std::system_error if it cannot.
  Sweeper(std::string root, const CacheLimits& limits);

  // Opens new namespaces' folders to every user, evicts down to the limits, and tells each namespace its
  // budget. A fault in one folder is logged and spares the rest.
  void Sweep();

 private:
  std::vector<std::string> PrepareNamespaces();
  void PublishBudgets(const std::vector<std::string>& namespace_dirs,
                      const std::vector<CachedEntry>& entries);
  std::vector<CachedEntry> ChooseVictims(const std::vector<CachedEntry>& entries);
  void Remove(const CachedEntry& victim);
  void Complain(const std::string& subject, const std::string& complaint);

  std::string root_;
  CacheLimits limits_;
  std::map<std::string, std::string> complaints_;  // The last about each subject, so as not to repeat it.
};

}  // namespace tender::agent
