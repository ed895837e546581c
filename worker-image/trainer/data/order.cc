#include "trainer/data/order.h"

namespace tender::trainer::data {
namespace {

// The first number of `range` that passes a test which all later ones pass too, or else its end.
template <class Test>
int64_t FirstThat(Range range, const Test& test) {
  while (range.size() > 0) {
    const int64_t middle = range.begin + range.size() / 2;
    range = test(middle) ? Range{range.begin, middle} : Range{middle + 1, range.end};
  }
  return range.begin;
}

uint64_t EpochSeed(const LoaderOptions& options, int64_t epoch, int64_t shard) {
  const uint64_t seed = Mix(options.seed, epoch);
  return shard == 0 ? seed : Mix(~seed, shard);
}

}  // namespace

EpochOrder::EpochOrder(const LoaderOptions& options, const Position& start)
    : options_(&options),
      start_(Adopt(start, options.plan, options.world_size)),
      lanes_(options.world_size / std::ssize(options.plan.shard_sizes)),
      lane_(options.rank % lanes_),
      size_(options.plan.shard_sizes[options.rank / lanes_]),
      seed_(EpochSeed(options, start.epoch, options.rank / lanes_)),
      permutation_(start_.blocks.streams() ? size_ / start_.blocks.block_samples : size_, seed_) {}

int64_t EpochOrder::Progress(int64_t shard_size, int64_t consumed) const {
  return static_cast<int64_t>(static_cast<__int128_t>(shard_size) * consumed / start_.length);
}

Share EpochOrder::NextShare(int64_t consumed) const {
  const int64_t after = std::min(start_.length, consumed + options_->batch_size * lanes_);
  Share share{.consumed_after = after};
  for (const int64_t size : options_->plan.shard_sizes) {
    share.global_count += Progress(size, after) - Progress(size, consumed);
  }
  if (start_.blocks.streams()) {
    share.turns = {NextTurnInLane(consumed), NextTurnInLane(after)};
  } else {
    const int64_t first = Progress(size_, consumed);
    const Range mine = Part(Progress(size_, after) - first, lanes_, lane_);
    share.turns = {first + mine.begin, first + mine.end};
  }
  return share;
}

int64_t EpochOrder::NextTurnInLane(int64_t consumed) const {
  const int64_t before = Progress(size_, start_.deals.back().from);
  return Part(size_ - before, lanes_, lane_).begin +
         Part(Progress(size_, consumed) - before, lanes_, lane_).size();
}

Range EpochOrder::Lane() const { return {NextTurnInLane(start_.consumed), NextTurnInLane(start_.length)}; }

// Goes back through the earlier deals, each time stepping over what its lanes had taken.
int64_t EpochOrder::PlaceOf(int64_t turn) const {
  for (size_t next = start_.deals.size() - 1; next > 0; --next) {
    const Deal& deal = start_.deals[next - 1];
    const int64_t before = Progress(size_, deal.from);
    const int64_t taken = Progress(size_, start_.deals[next].from) - before;
    const int64_t lane = FirstThat({0, deal.lanes}, [&](int64_t each) {
      return turn < Part(size_ - before, deal.lanes, each).end - Part(taken, deal.lanes, each).end;
    });
    turn += Part(taken, deal.lanes, lane).end;
  }
  return turn;
}

// The pools of a lane are of one size: a small one at the end would mix badly just before validation.
Visit EpochOrder::VisitFrom(int64_t turn) const {
  const int64_t place = PlaceOf(turn);
  const int64_t first_lanes = start_.deals.front().lanes;
  const Range lane = Part(size_, first_lanes, PartOf(size_, first_lanes, place));
  const int64_t pools = DivideUp(lane.size(), start_.blocks.pool_samples);
  const Range within = Part(lane.size(), pools, PartOf(lane.size(), pools, place - lane.begin));
  const Range pool{lane.begin + within.begin, lane.begin + within.end};
  const int64_t end = FirstThat({turn, Lane().end}, [&](int64_t each) { return PlaceOf(each) >= pool.end; });
  return {{turn, end}, pool};
}

int64_t EpochOrder::SpotAt(const Visit& visit, int64_t turn) const {
  const Permutation mixing(visit.pool.size(), Mix(seed_, ~visit.pool.begin));
  return visit.pool.begin + mixing(PlaceOf(turn) - visit.pool.begin);
}

// A last, short block stays last, so that every other begins at a multiple of the block size.
Range EpochOrder::BlockAt(int64_t slot) const {
  const int64_t samples = start_.blocks.block_samples;
  const int64_t block = slot < size_ / samples ? permutation_(slot) : slot;
  return {block * samples, std::min(size_, (block + 1) * samples)};
}

}  // namespace tender::trainer::data
