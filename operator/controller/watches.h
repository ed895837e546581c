// The informers that fill the store.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "operator/controller/store.h"
#include "operator/kube/informer.h"

namespace tender::controller {

class Watches {
 public:
  // With no `namespaces`, watches all. Of what jobs own, only objects with a job's label are sent to us.
  Watches(kube::Client& client, const std::vector<std::string>& namespaces, bool network_policies,
          Store& store);

  bool synced() const;

 private:
  void WatchNamespace(const std::string& ns);
  std::unique_ptr<kube::Informer> WatchCompanions(api::Companion::Kind kind, const std::string& ns);
  // Most clusters have no PodGroups, so they are watched only from the first sign of one, and never waited
  // for.
  void WatchPodGroups();

  kube::Client& client_;
  Store& store_;
  const std::vector<std::string> namespaces_;  // One empty name for all.
  std::once_flag pod_groups_wanted_;
  std::vector<std::unique_ptr<kube::Informer>> pod_groups_;
  std::vector<std::unique_ptr<kube::Informer>> informers_;  // Last, as their handlers use the rest.
};

}  // namespace tender::controller
