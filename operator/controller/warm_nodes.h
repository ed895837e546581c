// Remembers where datasets have been staged, so that later jobs can prefer those nodes.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "operator/plan/observed.h"

namespace tender::controller {

// Learns from pods, and outlives them. A restarted operator learns again from the pods that still exist. It
// holds only hints: staging works on any node. Any thread may call it.
class WarmNodes {
 public:
  // Learns from the job's pods, and fills `seen.warm_nodes`.
  void Update(plan::Observed& seen);

 private:
  std::mutex mutex_;
  std::map<std::string, std::set<std::string>> nodes_;
  std::deque<std::pair<std::string, std::string>> oldest_first_;
};

}  // namespace tender::controller
