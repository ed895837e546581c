// Runs a kubeconfig's credential plugin.
#pragma once

#include <chrono>
#include <stop_token>

#include "operator/kube/credentials.h"
#include "operator/kube/identity.h"

namespace tender::kube {

struct PluginAnswer {
  Identity identity;
  std::chrono::system_clock::time_point expiry = std::chrono::system_clock::time_point::max();
};

// The plugin shares our standard error. It is killed, with its children, at `deadline` or when `stop` is set.
// Throws std::runtime_error, which never quotes the plugin's output.
PluginAnswer RunPlugin(const ExecPlugin& plugin, std::chrono::steady_clock::time_point deadline,
                       const std::stop_token& stop);

}  // namespace tender::kube
