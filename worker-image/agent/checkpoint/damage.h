// Recognises a checkpoint whose save was cut short, without loading it.
#pragma once

#include <optional>
#include <string>

namespace tender::agent {

// Says what is wrong with a file or folder, as in "is empty". Unset if it is whole or its format is unknown.
// Knows torch.save's zip archives, safetensors, and the folders of torch.distributed.checkpoint and Hugging
// Face. Reads only the two ends of a file.
std::optional<std::string> FindDamage(const std::string& path);

}  // namespace tender::agent
