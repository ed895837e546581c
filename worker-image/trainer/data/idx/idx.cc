#include "trainer/data/idx/idx.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>

#include "trainer/data/idx/array.h"
#include "trainer/data/shuffle.h"

namespace tender::trainer::data {
namespace {

constexpr char kImages[] = "-images-idx3-ubyte";
constexpr char kLabels[] = "-labels-idx1-ubyte";

struct Pair {
  IdxArray images;
  IdxArray labels;

  int64_t size() const { return labels.shape()[0]; }
};

// The records of a pair that belong to one split, in rising order. The pair is cut into as many stretches as
// there are records to hold out, and each gives one at random: that is fair to sorted and to periodic labels.
struct Selection {
  int64_t records = 0;
  int64_t held_out = 0;
  bool takes_held_out = false;

  int64_t size() const { return takes_held_out ? held_out : records - held_out; }

  int64_t Record(int64_t index) const {
    if (held_out == 0) return index;
    const int64_t number = takes_held_out ? index : PartOf(size(), held_out, index);
    const Range stretch = Part(records, held_out, number);
    const int64_t chosen = stretch.begin + static_cast<int64_t>(Mix(0, number) % stretch.size());
    if (takes_held_out) return chosen;
    return index + number + (index + number >= chosen ? 1 : 0);
  }
};

class IdxDataset : public Dataset {
 public:
  IdxDataset(std::shared_ptr<const Pair> pair, const Selection& selection, SampleLayout layout)
      : pair_(std::move(pair)),
        selection_(selection),
        layout_(std::move(layout)),
        pixels_(layout_.input_bytes()) {}

  const SampleLayout& layout() const override { return layout_; }
  int64_t size() const override { return selection_.size(); }

  Storage storage() const override {
    const int64_t bytes = pair_->size() * pixels_;
    return {.cached_bytes = pair_->images.gzipped() ? 0 : bytes,
            .sample_bytes = static_cast<double>(bytes) / static_cast<double>(std::max<int64_t>(1, size()))};
  }

  void Read(int64_t index, uint64_t /*seed*/, std::byte* input, std::byte* target) const override {
    Copy(index, pair_->images.values().data(), 0, input, target);
  }

  int64_t BlockBytes(Range block) const override {
    return (selection_.Record(block.end - 1) + 1 - selection_.Record(block.begin)) * pixels_;
  }

  std::unique_ptr<Samples> LoadBlock(Range block, std::span<std::byte> memory,
                                     PageCache cache) const override {
    const int64_t first_record = selection_.Record(block.begin);
    pair_->images.ReadValues(first_record * pixels_, memory, cache);
    return std::make_unique<Block>(*this, memory.data(), first_record);
  }

 private:
  class Block : public Samples {
   public:
    Block(const IdxDataset& dataset, const std::byte* images, int64_t first_record)
        : dataset_(dataset), images_(images), first_record_(first_record) {}

    void Read(int64_t index, uint64_t /*seed*/, std::byte* input, std::byte* target) const override {
      dataset_.Copy(index, images_, first_record_, input, target);
    }

   private:
    const IdxDataset& dataset_;
    const std::byte* images_;
    int64_t first_record_;
  };

  void Copy(int64_t index, const std::byte* images, int64_t first_record, std::byte* input,
            std::byte* target) const {
    const int64_t record = selection_.Record(index);
    std::memcpy(input, images + (record - first_record) * pixels_, pixels_);
    const auto label = std::to_integer<int64_t>(pair_->labels.values()[record]);
    std::memcpy(target, &label, sizeof label);
  }

  std::shared_ptr<const Pair> pair_;
  Selection selection_;
  SampleLayout layout_;
  int64_t pixels_;
};

std::optional<std::string> FindFile(const std::string& dir, const std::string& name) {
  const std::string plain = dir + "/" + name;
  for (const std::string& path : {plain, plain + ".gz"}) {
    if (access(path.c_str(), F_OK) == 0) return path;
    if (errno != ENOENT && errno != ENOTDIR) FailToRead(path);
  }
  return std::nullopt;
}

bool HoldsPart(const std::string& dir, const std::string& prefix) {
  return FindFile(dir, prefix + kImages) || FindFile(dir, prefix + kLabels);
}

std::shared_ptr<Pair> OpenPair(const std::string& dir, const std::string& prefix, const Peers& peers,
                               int64_t memory_bytes) {
  const auto open = [&](const std::string& name, int dimensions) {
    const std::optional<std::string> path = FindFile(dir, name);
    if (path) return IdxArray(*path, dimensions, peers, memory_bytes);
    Refuse(dir,
           "holds no " + name + ", plain or as .gz; " +
               (peers.sharded ? "sharding parts idx images from their labels, so use placement: Replicated"
                              : "check the dataset's path"));
  };
  IdxArray images = open(prefix + kImages, 3);
  IdxArray labels = open(prefix + kLabels, 1);
  if (images.shape()[0] != labels.shape()[0]) {
    Refuse(labels.path(), "has " + std::to_string(labels.shape()[0]) + " labels for " +
                              std::to_string(images.shape()[0]) + " images");
  }
  return std::make_shared<Pair>(Pair{std::move(images), std::move(labels)});
}

// Returns the number of classes in it.
int64_t Share(Pair& pair, const Peers& peers) {
  pair.images.Share(peers);
  pair.labels.Share(peers);
  return peers.Max(std::to_integer<int64_t>(std::ranges::max(pair.labels.values())) + 1);
}

}  // namespace

bool HoldsIdx(const std::string& dir) { return HoldsPart(dir, "train") || HoldsPart(dir, "t10k"); }

Found OpenIdx(const std::string& dir, const Options& options, const Peers& peers, int64_t memory_bytes) {
  const std::shared_ptr<Pair> train = OpenPair(dir, "train", peers, memory_bytes);
  const bool has_test = options.validation_fraction == 0 && HoldsPart(dir, "t10k");
  const std::shared_ptr<Pair> test = has_test ? OpenPair(dir, "t10k", peers, memory_bytes) : nullptr;
  const std::vector<int64_t>& shape = train->images.shape();
  if (test && !std::equal(shape.begin() + 1, shape.end(), test->images.shape().begin() + 1)) {
    Refuse(dir, "the t10k images differ in size from the train images");
  }
  peers.RequireSame(has_test ? 2 : 0, "t10k files", "give them to all workers or to none");
  peers.RequireSame(shape[1], "rows of pixels", "all images must have one size");
  peers.RequireSame(shape[2], "columns of pixels", "all images must have one size");

  SampleLayout layout{.input_shape = {shape[1], shape[2], 1}, .classes = Share(*train, peers)};
  if (test) layout.classes = std::max(layout.classes, Share(*test, peers));
  SetNormalisation(options, layout);

  const int64_t records = train->size();
  const int64_t held_out = std::llround(static_cast<double>(records) * options.validation_fraction);
  Found found{.train = std::make_unique<IdxDataset>(train, Selection{records, held_out}, layout)};
  if (test) {
    found.validation = std::make_unique<IdxDataset>(test, Selection{test->size()}, layout);
    found.validation_name = "test";
  } else {
    found.validation = std::make_unique<IdxDataset>(train, Selection{records, held_out, true}, layout);
  }
  found.notes.push_back("reading idx: images of " + std::to_string(shape[1]) + "x" +
                        std::to_string(shape[2]) + " in " + std::to_string(layout.classes) + " classes");
  return found;
}

}  // namespace tender::trainer::data
