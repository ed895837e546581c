// What makes a worker pod a member of its job's group in Kueue or Volcano.
#pragma once

#include "operator/plan/pods/parts.h"

namespace tender::plan {

// Called after the template is merged, so that no template can take a pod out of its queue.
void JoinGroup(const Draft& draft, int worker, Json& pod);

}  // namespace tender::plan
