// Faults that no restart can cure. Every other exception leaves the job free to try again.
#pragma once

#include <stdexcept>
#include <string>

namespace tender::trainer {

inline constexpr char kInvalidConfig[] = "InvalidConfig";
inline constexpr char kInvalidData[] = "InvalidData";
inline constexpr char kInvalidModel[] = "InvalidModel";
inline constexpr char kNoGpu[] = "NoGPU";
inline constexpr char kNonFiniteLoss[] = "NonFiniteLoss";
inline constexpr char kCheckpointUnusable[] = "CheckpointUnusable";
inline constexpr char kCheckpointMismatch[] = "CheckpointMismatch";
inline constexpr char kCheckpointNotWritable[] = "CheckpointNotWritable";

// `reason` is one of the words above. The message names the cause and the remedy.
class Fatal : public std::runtime_error {
 public:
  Fatal(const char* reason, const std::string& message) : std::runtime_error(message), reason_(reason) {}
  const char* reason() const { return reason_; }

 private:
  const char* reason_;
};

}  // namespace tender::trainer
