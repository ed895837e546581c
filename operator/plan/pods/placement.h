// Which nodes a pod may use, and which it prefers. Added after the template is merged, so that its lists add
// to these.
#pragma once

#include "operator/plan/pods/parts.h"

namespace tender::plan {

void TolerateGpuTaint(const Draft& draft, Json& pod);
// `term` is a NodeSelectorTerm.
void PreferNodes(const Json& term, int weight, Json& pod);
// Prefers nodes with no other worker of the job, and nodes that have its data.
void PlaceWorker(const Draft& draft, int worker, Json& pod);

}  // namespace tender::plan
