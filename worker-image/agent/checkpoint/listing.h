// Finds a program's checkpoints by their names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tender::agent {

// Compares runs of digits as numbers, so that "step-9" comes before "step-10".
bool NaturalLess(std::string_view a, std::string_view b);

// The files and folders under `dir` that match the glob `pattern`, last in natural order first. As in a
// shell, a wildcard matches neither "/" nor a leading ".". Names that mark a save in progress, such as
// "*.tmp", are left out. Throws std::filesystem::filesystem_error if a folder cannot be read.
std::vector<std::string> ListCheckpoints(const std::string& dir, const std::string& pattern);

}  // namespace tender::agent
