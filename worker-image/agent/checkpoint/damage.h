// Recognises a checkpoint whose save was cut short, without loading it.
#pragma once

#include <optional>
#include <string>
#include <system_error>

namespace tender::agent {

// Says what is wrong with a file or folder, as in "is empty". Unset if it is whole or its format is unknown.
// Knows torch.save's zip archives, safetensors, and the folders of torch.distributed.checkpoint and Hugging
// Face. Reads only the two ends of a file. Throws std::system_error in an outage.
std::optional<std::string> FindDamage(const std::string& path);

// Says which file the folder at `path` lacks, if it holds some of the files of the checkpoint before it and
// no others. Digits in names are ignored, since they vary with the step and the number of ranks.
std::optional<std::string> FindMissingFile(const std::string& path, const std::string& previous);

// Whether an error is a network file system's outage, and says nothing about the file.
bool IsOutage(const std::error_code& error);

}  // namespace tender::agent
