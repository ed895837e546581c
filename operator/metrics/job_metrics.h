// Each job's status as Prometheus series. Nothing is kept between scrapes, so a deleted job leaves none.
#pragma once

#include <iosfwd>
#include <memory>
#include <vector>

#include "operator/api/job.h"

namespace tender::metrics {

using Jobs = std::vector<std::shared_ptr<const api::Job>>;

// In the text format. What status does not say has no series, and is not 0.
void WriteJobMetrics(const Jobs& jobs, std::ostream& out);

}  // namespace tender::metrics
