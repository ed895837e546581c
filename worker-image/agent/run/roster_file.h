// The roster, as the kubelet delivers it.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "protocol/roster.h"

namespace tender::agent {

class RosterFile {
 public:
  explicit RosterFile(std::string path) : path_(std::move(path)) {}

  // The roster, if the file has changed since the last call. A bad one is logged and passed over.
  std::optional<protocol::Roster> Poll();

 private:
  std::string path_;
  std::string text_;
};

}  // namespace tender::agent
