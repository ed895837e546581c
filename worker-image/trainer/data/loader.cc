#include "trainer/data/loader.h"

#include "trainer/data/shuffle.h"
#include "trainer/fatal.h"

namespace tender::trainer::data {

Loader::Loader(const Dataset& dataset, const LoaderOptions& options, const Position& start,
               BatchBuffers& buffers)
    : dataset_(dataset), options_(options), buffers_(buffers) {
  if (start.consumed > dataset.size()) {
    throw Fatal(kCheckpointMismatch, "the checkpoint is " + std::to_string(start.consumed) +
                                         " samples into an epoch, but the dataset has only " +
                                         std::to_string(dataset.size()) + "; use another checkpoint folder");
  }
  thread_ = std::jthread([this, start](const std::stop_token& stop) {
    try {
      ReadAhead(stop, start);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      error_ = std::current_exception();
      changed_.notify_all();
    }
  });
}

int64_t Loader::BatchesLeft(const Position& position) const {
  const int64_t global_batch = options_.batch_size * options_.world_size;
  return (dataset_.size() - position.consumed + global_batch - 1) / global_batch;
}

Batch Loader::Next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !ready_.empty() || error_; });
  if (ready_.empty()) std::rethrow_exception(error_);
  const Batch batch = ready_.front();
  ready_.pop_front();
  lock.unlock();
  changed_.notify_all();
  return batch;
}

void Loader::ReadAhead(const std::stop_token& stop, Position position) {
  const int slots = buffers_.slots();
  for (int slot = 0;; slot = (slot + 1) % slots) {
    if (position.consumed == dataset_.size()) position = {.epoch = position.epoch + 1};
    if (position.epoch >= options_.epochs) return;
    {
      // One slot is always the caller's.
      std::unique_lock lock(mutex_);
      changed_.wait(lock, stop, [&] { return std::ssize(ready_) < slots - 1; });
      if (stop.stop_requested()) return;
    }
    const Batch batch = Fill(slot, position);
    position = batch.after;
    const std::lock_guard lock(mutex_);
    ready_.push_back(batch);
    changed_.notify_all();
  }
}

Batch Loader::Fill(int slot, const Position& position) {
  const Share share =
      NextShare(dataset_.size(), position.consumed, options_.batch_size, options_.rank, options_.world_size);
  const uint64_t epoch_seed = Mix(options_.seed, position.epoch);
  const Permutation order(dataset_.size(), epoch_seed);
  const int64_t input_bytes = dataset_.layout().input_bytes();
  const int64_t target_bytes = dataset_.layout().target_bytes();
  for (int64_t i = 0; i < share.count; ++i) {
    const int64_t index = options_.shuffle ? order(share.first + i) : share.first + i;
    dataset_.Read(index, Mix(epoch_seed, index), buffers_.inputs(slot) + i * input_bytes,
                  buffers_.targets(slot) + i * target_bytes);
  }
  buffers_.Filled(slot, share.count);
  return {slot, share.count, share.global_count, {position.epoch, position.consumed + share.global_count}};
}

}  // namespace tender::trainer::data
