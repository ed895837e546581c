// `tender-operator test`, which is what `helm test` runs.
#pragma once

#include <string>

#include "operator/kube/client.h"

namespace tender {

struct SelfTest {
  std::string host;  // Of the operator's health port.
  int port = 0;
  std::string job_json;  // A TrainingJob, with its namespace.
  int timeout_seconds = 240;
};

// Checks that an installed operator answers, and that it runs the job to success. Throws std::exception with
// the cause otherwise, and then leaves the job to be looked at.
void RunSelfTest(kube::Client& client, const SelfTest& test);

}  // namespace tender
