// Writes checkpoints in the background, one at a time.
#pragma once

#include <functional>
#include <future>
#include <string>

#include "trainer/checkpoint/folder.h"

namespace tender::trainer::checkpoint {

// One thread may call. The destructor waits for a write that is under way.
class Writer {
 public:
  // `written` gets the path of each finished checkpoint, on the writing thread.
  Writer(Folder folder, int keep, std::function<void(const std::string&)> written);

  // `payload` must stay as it is until Wait() returns or Busy() is false.
  void Start(Header header, Bytes payload);
  // Both throw what the last write threw: Fatal(kNonFiniteLoss) if it was given weights that are not finite.
  bool Busy();
  void Wait();

  const Folder& folder() const { return folder_; }

 private:
  Folder folder_;
  int keep_;
  std::function<void(const std::string&)> written_;
  std::future<void> pending_;
};

}  // namespace tender::trainer::checkpoint
