// Creates a job's folder in its checkpoint claim.
#pragma once

#include <string>

namespace tender::agent {

// Each missing folder gets its parent's mode and, where we may give it away, its parent's owner: whoever can
// write to the claim can then write there. A failure is only logged, because the worker reports it with the
// remedy.
void MakeCheckpointFolder(const std::string& path);

}  // namespace tender::agent
