#include "operator/cache_check.h"

#include <spdlog/spdlog.h>

#include <sstream>
#include <stdexcept>
#include <thread>
#include <vector>

#include "operator/api/cluster.h"
#include "operator/api/json_access.h"
#include "protocol/node_cache.h"

namespace tender {
namespace {

using namespace std::chrono_literals;

constexpr int kMostNodes = 100;

struct Finding {
  std::string node;
  bool usable = false;
  std::string text;
};

Finding Ask(kube::Client& client, const std::string& pods, const api::Pod& pod) {
  Finding finding{pod.node, false,
                  fmt::format("its sweeper does not run. `kubectl describe pod {}` says why", pod.name)};
  if (pod.containers.empty() || !pod.containers.front().running()) return finding;
  const kube::Response log = client.Send(
      {.method = "GET", .path = fmt::format("{}/{}/log?limitBytes=65536", pods, pod.name), .timeout = 10s});
  if (!log.ok()) return {pod.node, true, "not checked, since its sweeper's log cannot be read: " + log.error};
  // A log that has lost its first lines is that of a sweeper that has long been at work.
  finding = {pod.node, !log.body.empty(), "its sweeper runs, and its log does not describe the disk"};
  std::istringstream lines(log.body);
  for (std::string line; std::getline(lines, line);) {
    for (const char* start : {protocol::kCacheUsable, protocol::kCacheUnusable}) {
      if (const size_t at = line.find(start); at != line.npos)
        finding = {pod.node, line.find(protocol::kCacheUsable) == at, line.substr(at)};
    }
  }
  return finding;
}

std::vector<Finding> AskAll(kube::Client& client, const std::string& ns, const std::string& labels) {
  const std::string pods = fmt::format("/api/v1/namespaces/{}/pods", ns);
  const kube::Response reply = client.Send(
      {"GET", fmt::format("{}?limit={}&labelSelector={}", pods, kMostNodes, kube::Escape(labels))});
  if (!reply.ok()) throw std::runtime_error("cannot list the cache's sweepers: " + reply.error);
  std::vector<Finding> findings;
  const api::Json list = api::Json::parse(reply.body);
  for (const api::Json& object : api::At(list, "items")) {
    const api::Pod pod = api::ParsePod(object);
    if (!pod.delete_by && !pod.node.empty()) findings.push_back(Ask(client, pods, pod));
  }
  return findings;
}

}  // namespace

void CheckCache(kube::Client& client, const std::string& ns, const std::string& labels,
                std::chrono::steady_clock::time_point deadline) {
  std::vector<Finding> findings;
  bool usable = false;
  for (;; std::this_thread::sleep_for(1s)) {
    findings = AskAll(client, ns, labels);
    usable = !findings.empty() && std::ranges::all_of(findings, &Finding::usable);
    if (usable || std::chrono::steady_clock::now() > deadline) break;
  }
  for (const Finding& finding : findings) spdlog::info("on node {}, {}", finding.node, finding.text);
  if (findings.size() == kMostNodes) spdlog::info("any further nodes were not checked");
  if (usable) return;
  throw std::runtime_error(fmt::format(
      "{}. Jobs run without it, and copy their data for each pod. Set cache.hostPath to a folder that the "
      "nodes can write, cache.nodeSelector to the nodes that have it, or cache.enabled to false",
      findings.empty() ? "no node runs the cache's sweeper, and `kubectl describe daemonsets` says why"
                       : "the node cache does not work on every node"));
}

}  // namespace tender
