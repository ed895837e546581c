// Holds the pool that a block shuffle is in, and reads the next meanwhile. That bounds its memory.
#pragma once

#include <future>
#include <memory>
#include <stop_token>
#include <vector>

#include "trainer/data/crew.h"
#include "trainer/data/dataset.h"
#include "trainer/data/file.h"
#include "trainer/data/order.h"

namespace tender::trainer::data {

class Pool {
 public:
  // Replaces the contents with the pool that `turn` is in. Throws once `stop` is requested.
  void Load(const Dataset& dataset, const EpochOrder& order, int64_t turn, PageCache cache, Crew& crew,
            const std::stop_token& stop);

  bool Holds(const EpochOrder& order, int64_t turn) const;
  const Range& turns() const { return visit_.turns; }
  // Any thread may call.
  void Read(const EpochOrder& order, int64_t turn, std::byte* input, std::byte* target) const;

 private:
  struct Block {
    Range samples;
    Range bytes;
    std::unique_ptr<Samples> loaded;
  };

  int64_t epoch_ = -1;
  Visit visit_;
  int64_t first_slot_ = 0;
  Mapping memory_;
  std::vector<Block> blocks_;
};

// One thread may call. `dataset` must outlive it.
class Stream {
 public:
  Stream(const Dataset& dataset, PageCache cache, std::stop_token stop)
      : dataset_(dataset), cache_(cache), stop_(std::move(stop)) {}

  // Waits for the pool that `turn` is in, which is valid until the next call. `next_epoch` may be null.
  const Pool& Reach(const EpochOrder& order, int64_t turn, const EpochOrder* next_epoch);

 private:
  void ReadAhead(const EpochOrder& order, int64_t turn);

  const Dataset& dataset_;
  const PageCache cache_;
  const std::stop_token stop_;
  Crew crew_{kDiskThreads};
  Pool current_;
  Pool next_;
  std::future<void> loading_;
};

}  // namespace tender::trainer::data
