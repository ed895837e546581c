#include "trainer/data/stream.h"

namespace tender::trainer::data {

void Pool::Load(const Dataset& dataset, const EpochOrder& order, int64_t turn, PageCache cache, Crew& crew,
                const std::stop_token& stop) {
  const auto for_each_block = [&](const std::function<void(Block&)>& work) {
    crew.Run(std::ssize(blocks_), [&](int64_t i) {
      if (stop.stop_requested()) throw std::runtime_error("reading was stopped");
      work(blocks_[i]);
    });
  };
  epoch_ = order.start().epoch;
  visit_ = order.VisitFrom(turn);
  const int64_t block_samples = order.start().blocks.block_samples;
  first_slot_ = visit_.pool.begin / block_samples;
  blocks_.clear();
  for (int64_t slot = first_slot_; slot * block_samples < visit_.pool.end; ++slot) {
    blocks_.push_back({.samples = order.BlockAt(slot)});
  }

  for_each_block([&](Block& block) { block.bytes.end = dataset.BlockBytes(block.samples); });
  int64_t total_bytes = 0;
  for (Block& block : blocks_) {
    block.bytes = {total_bytes, total_bytes + block.bytes.end};
    total_bytes = block.bytes.end;
  }
  // Pages cost nothing until they are touched, so room to spare is free and saves mapping again.
  if (total_bytes >= std::ssize(memory_.bytes())) memory_ = Mapping::Anonymous(total_bytes * 5 / 4 + 1);
  for_each_block([&](Block& block) {
    block.loaded = dataset.LoadBlock(block.samples,
                                     memory_.bytes().subspan(block.bytes.begin, block.bytes.size()), cache);
  });
}

bool Pool::Holds(const EpochOrder& order, int64_t turn) const {
  return epoch_ == order.start().epoch && visit_.turns.Holds(turn);
}

void Pool::Read(const EpochOrder& order, int64_t turn, std::byte* input, std::byte* target) const {
  const int64_t block_samples = order.start().blocks.block_samples;
  const int64_t spot = order.SpotAt(visit_, turn);
  const Block& block = blocks_[spot / block_samples - first_slot_];
  const int64_t index = block.samples.begin + spot % block_samples;
  block.loaded->Read(index, order.SampleSeed(index), input, target);
}

const Pool& Stream::Reach(const EpochOrder& order, int64_t turn, const EpochOrder* next_epoch) {
  while (!current_.Holds(order, turn)) {
    if (!loading_.valid()) ReadAhead(order, turn);
    loading_.get();
    std::swap(current_, next_);
  }
  if (loading_.valid()) return current_;
  if (current_.turns().end < order.Lane().end) {
    ReadAhead(order, current_.turns().end);
  } else if (next_epoch != nullptr && next_epoch->start().blocks.streams() && next_epoch->Lane().size() > 0) {
    ReadAhead(*next_epoch, next_epoch->Lane().begin);
  }
  return current_;
}

void Stream::ReadAhead(const EpochOrder& order, int64_t turn) {
  loading_ = std::async(std::launch::async,
                        [this, order, turn] { next_.Load(dataset_, order, turn, cache_, crew_, stop_); });
}

}  // namespace tender::trainer::data
