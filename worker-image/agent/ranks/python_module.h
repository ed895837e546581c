// Makes `import tender` work in every worker.
#pragma once

#include "protocol/worker_config.h"

namespace tender::agent {

// Writes the module to PythonFolder(config). A failure is logged: most programs do without.
void InstallPythonModule(const protocol::WorkerConfig& config);

}  // namespace tender::agent
