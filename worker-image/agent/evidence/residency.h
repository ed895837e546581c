// How much of the datasets is in the page cache.
#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace tender::agent {

// Both give up at a stop request.

// Up to 128 files, drawn evenly from the first 20,000 under each folder.
std::vector<std::string> SampleFiles(const std::vector<std::string>& dirs, const std::stop_token& stop = {});

// The part of their bytes that is in memory, which it does not change. Unset if that cannot be known: the
// kernel tells only a file's owner.
std::optional<double> ResidentShare(const std::vector<std::string>& files, const std::stop_token& stop = {});

}  // namespace tender::agent
