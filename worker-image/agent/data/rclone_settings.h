// What rclone is told, and what its answers mean. Pure.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "agent/data/failure.h"
#include "protocol/dataset.h"

namespace tender::agent {

using Variables = std::map<std::string, std::string>;

// The whole of rclone's environment, made from the container's. Keys travel here and never in arguments,
// which every user of the node can read. Only with `pod_identity` may rclone look for credentials by itself;
// otherwise missing keys throw DatasetError.
Variables RcloneEnvironment(const protocol::DatasetSource& source, const Variables& container);

// rclone's name for "s3://bucket/prefix", without a final slash. Throws DatasetError for any other kind of
// URL.
std::string RemotePath(std::string_view url);

// Why no file can have this object's name, or null if one can.
const char* KeyFault(std::string_view key);

struct RemoteItem {
  std::string path;
  int64_t bytes = 0;
  int64_t modified_ns = 0;  // Whole seconds, because a listing may be more exact than a download.
  bool folder = false;
};

// One line of `rclone lsjson`, or all of `rclone lsjson --stat`. Unset for the brackets around a list.
std::optional<RemoteItem> ParseRemoteItem(std::string_view text);

struct RcloneLogLine {
  std::optional<int64_t> copied_bytes;  // In all, so far.
  std::string error;
};

RcloneLogLine ParseRcloneLog(std::string_view line);

// What rclone's error means for the job. One that is not known to last is taken to be passing.
DatasetError RcloneFault(const protocol::DatasetSource& source, std::string_view error);

}  // namespace tender::agent
