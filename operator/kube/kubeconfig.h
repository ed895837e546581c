// Reads kubeconfig files by kubectl's rules.
#pragma once

#include <string>
#include <vector>

#include "operator/kube/credentials.h"

namespace tender::kube {

// The first file to set the current context, or to define a name, wins. A relative path starts at the folder
// of the file that holds it. An empty `context` means the current one. Throws std::runtime_error.
Credentials ReadKubeconfig(const std::vector<std::string>& files, const std::string& context);

}  // namespace tender::kube
