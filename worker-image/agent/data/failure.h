// Why a dataset could not be measured, staged or used.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace tender::agent {

// Beside those in protocol/dataset.h, which the operator acts on.
inline constexpr char kDatasetNotFound[] = "DatasetNotFound";
inline constexpr char kDatasetEmpty[] = "DatasetEmpty";
inline constexpr char kDatasetUnreadable[] = "DatasetUnreadable";
inline constexpr char kDatasetInvalid[] = "DatasetInvalid";
inline constexpr char kStagingFailed[] = "StagingFailed";
inline constexpr char kEntryLost[] = "EntryLost";  // A new pod, which stages again, cures it.

// `what()` gives the cause and the remedy.
struct DatasetError : std::runtime_error {
  DatasetError(std::string reason, const std::string& message)
      : std::runtime_error(message), reason(std::move(reason)) {}

  std::string reason;
};

}  // namespace tender::agent
