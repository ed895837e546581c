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
  Writer(Folder folder, int keep) : folder_(std::move(folder)), keep_(keep) {}

  // `payload` must stay as it is until Wait() returns or Busy() is false. `written` gets the finished file's
  // path, on the writing thread.
  void Start(Header header, Bytes payload, std::function<void(const std::string&)> written);
  // Both throw what the last write threw: Fatal(kNonFiniteLoss) if it was given weights that are not finite.
  bool Busy();
  void Wait();

  const Folder& folder() const { return folder_; }

 private:
  Folder folder_;
  int keep_;
  std::future<void> pending_;
};

}  // namespace tender::trainer::checkpoint
