// The table of workers, each with a bar of its step's phases.
#pragma once

#include "plugin/job.h"
#include "plugin/text.h"

namespace tender::plugin {

// At most `rows` lines, and none if not even one worker fits. Where all do not, it keeps those that wait
// least for the others, since they set the pace.
Lines WorkerTable(const Job& job, int rows, const Screen& screen);

}  // namespace tender::plugin
