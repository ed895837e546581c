// Reading jobs and pods as kubectl prints them. Fields that are absent, or of another type, read as empty.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/json_access.h"

namespace tender::plugin {

using protocol::At;
using protocol::Json;
using protocol::Named;
using protocol::TextAt;

inline constexpr char kApiVersion[] = "tender.dev/v1alpha1";
inline constexpr char kWorkerContainer[] = "worker";
inline constexpr size_t kMaxNameLength = 55;

template <class... Keys>
std::optional<int> IntAt(const Json& json, Keys... keys) {
  const Json& value = At(json, keys...);
  return value.is_number_integer() ? std::optional(value.get<int>()) : std::nullopt;
}

std::string NameOf(const Json& object);
std::string UidOf(const Json& object);

bool HasEnded(const Json& job);
// "Pending (Queued): Its message."
std::string Standing(const Json& job);
// For an object that is deleted with the job.
Json OwnedBy(const Json& job);
// The folder of a checkpoint claim that the job has, in one spelling. Empty for the whole claim.
std::string CheckpointPath(const Json& job);

// Lower-case letters, digits and "-", beginning with a letter. `otherwise` if nothing is left.
std::string FitName(std::string_view text, size_t most, std::string_view otherwise);
std::string RandomSuffix();
// Without empty parts.
std::vector<std::string> Split(std::string_view text, char separator);

struct Pod {
  std::string name;
  std::string uid;
  std::string created;
  std::string node;
  std::string agent;  // The path of tender-agent in its worker container.
  int worker = 0;
  int processes = 1;
  bool running = false;  // Its worker container, as is the next.
  bool ended = false;
  bool ready = false;  // And not being deleted.

  bool HasLog() const { return running || ended; }
};

std::string WorkersSelector(const Json& job);
// Nothing for a pod of an earlier job of the same name.
std::optional<Pod> ReadWorker(const Json& pod, const Json& job);

}  // namespace tender::plugin
