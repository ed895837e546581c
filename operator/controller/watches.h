// The informers that fill the store.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "operator/controller/store.h"
#include "operator/kube/informer.h"

namespace tender::controller {

class Watches {
 public:
  // With no `namespaces`, watches all. Only pods and Services with a job's label are sent to us.
  Watches(kube::Client& client, const std::vector<std::string>& namespaces, Store& store);

  bool synced() const;

 private:
  void WatchNamespace(kube::Client& client, const std::string& scope, Store& store);

  std::vector<std::unique_ptr<kube::Informer>> informers_;
};

}  // namespace tender::controller
