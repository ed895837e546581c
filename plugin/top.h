// `kubectl tender top`.
#pragma once

#include "plugin/kubectl.h"

namespace tender::plugin {

// Shows the job until it ends, is deleted or the user quits, and leaves the last frame on standard output.
// Returns the exit code.
int Top(const Target& target, bool once);

}  // namespace tender::plugin
