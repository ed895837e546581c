// idx, and through it the loader and streaming.
#include <gtest/gtest.h>

#include <cstring>
#include <set>

#include "plain_buffers.h"
#include "scratch.h"
#include "trainer/data/open.h"
#include "trainer/fatal.h"

namespace tender::trainer::data {
namespace {

constexpr char kImages[] = "train-images-idx3-ubyte";
constexpr char kLabels[] = "train-labels-idx1-ubyte";

class Idx : public testing::Test {
 protected:
  // An image is its own number, over and over. Its label is the number's last digit.
  void WritePair(const std::string& prefix, uint32_t count, bool gzipped = false, uint32_t side = 8) {
    std::string images;
    std::string labels;
    for (uint32_t number = 0; number < count; ++number) {
      for (uint32_t i = 0; i < side * side; i += 4) images.append(reinterpret_cast<const char*>(&number), 4);
      labels += static_cast<char>(number % 10);
    }
    const auto write = [&](const std::string& name, const std::string& file) {
      dir_.Write(prefix + name + (gzipped ? ".gz" : ""), gzipped ? Gzipped(file) : file);
    };
    write("-images-idx3-ubyte", IdxFile({count, side, side}, images));
    write("-labels-idx1-ubyte", IdxFile({count}, labels));
  }

  Splits Open(const Options& options = {}, const Machine& machine = {1 << 30, 1}) {
    return OpenDataset(dir_.path(), options, {}, machine);
  }

  void ExpectRefusal(const std::string& words, const Machine& machine = {1 << 30, 1}) {
    try {
      Open({}, machine);
      ADD_FAILURE() << "not refused: " << words;
    } catch (const Fatal& fatal) {
      EXPECT_NE(std::string(fatal.what()).find(words), std::string::npos) << fatal.what();
    }
  }

  Scratch dir_;
};

// The numbers of the images up to the end of the last epoch. `positions` gets the one after each batch.
std::vector<uint32_t> Load(const Dataset& dataset, const LoaderOptions& options, const Position& start = {},
                           std::vector<Position>* positions = nullptr) {
  PlainBuffers buffers(dataset.layout(), options.batch_size);
  Loader loader(dataset, options, start, buffers);
  const int64_t batches =
      loader.BatchesLeft(start) + (options.epochs - start.epoch - 1) * loader.BatchesLeft({});
  std::vector<uint32_t> numbers;
  for (int64_t i = 0; i < batches; ++i) {
    const Batch batch = loader.Next();
    if (positions != nullptr) positions->push_back(batch.after);
    for (int64_t row = 0; row < batch.count; ++row) {
      std::vector<uint32_t> image(dataset.layout().input_bytes() / 4);
      std::memcpy(image.data(), buffers.inputs(batch.slot) + row * image.size() * 4, image.size() * 4);
      EXPECT_EQ(image.front(), image.back());
      EXPECT_EQ(reinterpret_cast<const int64_t*>(buffers.targets(batch.slot))[row], image[0] % 10);
      numbers.push_back(image[0]);
    }
  }
  return numbers;
}

TEST_F(Idx, ReadsPlainAndGzippedFilesAlike) {
  WritePair("train", 3, /*gzipped=*/true);
  WritePair("t10k", 5);
  const Splits splits = Open();
  EXPECT_EQ(Load(*splits.train, {.batch_size = 2, .shuffle = false}), (std::vector<uint32_t>{0, 1, 2}));
  EXPECT_EQ(Load(*splits.validation, {.shuffle = false}), (std::vector<uint32_t>{0, 1, 2, 3, 4}));
  EXPECT_EQ(splits.validation_name, "test");
  EXPECT_EQ(splits.train->layout().input_shape, (std::vector<int64_t>{8, 8, 1}));
  EXPECT_EQ(splits.train->layout().classes, 5);
}

TEST_F(Idx, HoldsOutAFractionWithEveryClassInIt) {
  WritePair("train", 1003);
  EXPECT_EQ(Open().validation, nullptr);
  const Splits splits = Open({.validation_fraction = 0.1});
  const std::vector<uint32_t> held = Load(*splits.validation, {});
  std::vector<uint32_t> all = Load(*splits.train, {.batch_size = 50, .plan = {.blocks = {7, 100}}});
  all.insert(all.end(), held.begin(), held.end());
  EXPECT_EQ(held.size(), 100);
  EXPECT_EQ(all.size(), 1003);
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), 1003);
  std::set<uint32_t> labels;
  for (const uint32_t number : held) labels.insert(number % 10);
  EXPECT_EQ(labels.size(), 10);
  EXPECT_THROW(Open({.validation_fraction = 0.0001}), Fatal);
}

TEST_F(Idx, NamesADamagedFile) {
  WritePair("train", 2);
  const std::string good = IdxFile({2, 8, 8}, std::string(128, 1));
  std::string wrong_checksum = Gzipped(good);
  wrong_checksum[wrong_checksum.size() - 6] ^= 1;
  for (const auto& [content, problem] : std::vector<std::pair<std::string, std::string>>{
           {"", "is cut short within its header"},
           {"<html>404</html>", "is not an idx file"},
           {good.substr(0, 100), "is cut short"},
           {good + "x", "is damaged: it is longer"},
           {IdxFile({0, 8, 8}, ""), "holds no samples"},
           {IdxFile({~0U, ~0U, ~0U}, ""), "has a header that promises"},
           {Gzipped(IdxFile({2, 9000, 9000}, "")), "is cut short"},
           {Gzipped(good.substr(0, 100)), "is cut short"},
           {Gzipped(good + "x"), "is damaged: it is longer"},
           {Gzipped(good).substr(0, Gzipped(good).size() - 3), "is cut short or damaged"},
           {wrong_checksum, "is cut short or damaged"}}) {
    dir_.Write(kImages, content);
    ExpectRefusal(kImages + (": " + problem));
  }
}

TEST_F(Idx, NamesFilesThatDoNotBelongTogether) {
  WritePair("train", 2);
  WritePair("t10k", 2, false, 4);
  ExpectRefusal("the t10k images differ in size");
  dir_.Write(kLabels, IdxFile({3}, "abc"));
  ExpectRefusal("has 3 labels for 2 images");
  std::filesystem::remove(dir_.path() + "/" + kLabels);
  ExpectRefusal(std::string("holds no ") + kLabels);
}

TEST_F(Idx, StreamsWhatExceedsMemoryUnlessItIsGzipped) {
  WritePair("train", 1000, /*gzipped=*/true);
  ExpectRefusal("gunzip it", {50'000, 1});
  WritePair("train", 1000);
  EXPECT_TRUE(Open({}, {50'000, 1}).train_plan.blocks.streams());
  EXPECT_FALSE(Open().train_plan.blocks.streams());
}

TEST_F(Idx, ALoaderResumedAfterAnyBatchGoesOnAsAnUnbrokenOne) {
  WritePair("train", 101);
  const Splits splits = Open();
  for (const Blocks blocks : {Blocks{}, Blocks{4, 12}}) {
    const LoaderOptions options{
        .batch_size = 5, .epochs = 2, .rank = 1, .world_size = 3, .plan = {.blocks = blocks}};
    std::vector<Position> positions;
    const std::vector<uint32_t> unbroken = Load(*splits.train, options, {}, &positions);
    ASSERT_EQ(unbroken.size(), 2 * 34);
    for (const Position& position : positions) {
      const int64_t done = 34 * position.epoch + Part(position.consumed, 3, 1).size();
      EXPECT_EQ(Load(*splits.train, options, ParsePosition(Encode(position))),
                std::vector(unbroken.begin() + done, unbroken.end()));
    }
  }
}

TEST_F(Idx, AStreamResumedByOtherRanksRepeatsAndSkipsNothing) {
  WritePair("train", 500);
  const Splits splits = Open();
  const Plan plan{.blocks = {6, 48}};
  std::multiset<uint32_t> seen;
  std::vector<Position> positions;
  for (int rank = 0; rank < 2; ++rank) {
    const auto numbers =
        Load(*splits.train, {.batch_size = 10, .rank = rank, .world_size = 2, .plan = plan}, {}, &positions);
    seen.insert(numbers.begin(), numbers.begin() + 70);
  }
  for (int rank = 0; rank < 3; ++rank) {
    const auto numbers = Load(*splits.train, {.batch_size = 4, .rank = rank, .world_size = 3}, positions[6]);
    seen.insert(numbers.begin(), numbers.end());
  }
  EXPECT_EQ(seen.size(), 500);
  EXPECT_EQ(std::set(seen.begin(), seen.end()).size(), 500);
}

TEST_F(Idx, TheNumberOfThreadsChangesNoBatch) {
  WritePair("train", 200, false, 128);
  const Splits splits = Open();
  EXPECT_EQ(Load(*splits.train, {.batch_size = 64, .plan = {.blocks = {3, 90}, .threads = 4}}),
            Load(*splits.train, {.batch_size = 64, .plan = {.blocks = {3, 90}}}));
}

TEST_F(Idx, AFaultInReadingAheadReachesTheCaller) {
  WritePair("train", 500);
  const Splits splits = Open();
  std::filesystem::resize_file(dir_.path() + "/" + kImages, 250 * 64);
  EXPECT_THROW(Load(*splits.train, {.plan = {.blocks = {5, 20}}}), Fatal);
}

}  // namespace
}  // namespace tender::trainer::data
