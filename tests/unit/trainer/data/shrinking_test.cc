// A mapped file that shrinks gives an error: no signal, and no zeros in place of what is gone.
#include <gtest/gtest.h>

#include <csignal>

#include "scratch.h"
#include "trainer/data/open.h"
#include "trainer/fatal.h"

namespace tender::trainer::data {
namespace {

constexpr int kValues = 5 * 4096 + 1000;

// Loses each number of bytes from the end of `name`, after the last sample has been read once.
void ExpectErrors(const Scratch& dir, const std::string& name, const std::string& content,
                  const Options& options) {
  for (const size_t lost : {size_t{1}, size_t{50}, size_t{3000}, content.size()}) {
    dir.Write(name, content);
    const Splits splits = OpenDataset(dir.path(), options);
    std::vector<std::byte> input(splits.train->layout().input_bytes());
    std::vector<std::byte> target(splits.train->layout().target_bytes());
    const auto read = [&] { splits.train->Read(splits.train->size() - 1, 0, input.data(), target.data()); };
    read();
    std::filesystem::resize_file(dir.path() + "/" + name, content.size() - lost);
    try {
      read();
      ADD_FAILURE() << "read without " << lost << " bytes";
    } catch (const Fatal& fatal) {
      EXPECT_NE(std::string(fatal.what()).find(name + ": has shrunk"), std::string::npos) << fatal.what();
    }
  }
}

TEST(Shrinking, OfWindowsIsNamed) {
  for (const std::string order : {"False", "True"}) {
    const std::string header = "{'descr': '<f4', 'fortran_order': " + order + ", 'shape': (2685, 2)}";
    ExpectErrors(Scratch(), "a.npy", NpyFile(header, std::string(kValues, 1)), {});
  }
}

TEST(Shrinking, OfIdxImagesIsNamed) {
  const Scratch dir;
  dir.Write("train-labels-idx1-ubyte", IdxFile({kValues / 4}, std::string(kValues / 4, 1)));
  ExpectErrors(dir, "train-images-idx3-ubyte", IdxFile({kValues / 4, 2, 2}, std::string(kValues, 1)), {});
}

TEST(ShrinkingDeathTest, AnotherBusErrorStillEndsTheProcess) {
  const Scratch dir;
  dir.Write("a.npy", NpyFile("{'descr': '|u1', 'fortran_order': False, 'shape': (65,)}", std::string(65, 1)));
  const auto read_and_raise = [&] {
    std::signal(SIGBUS, SIG_DFL);  // A sanitizer's handler would file a report.
    std::vector<std::byte> sample(1024);
    OpenDataset(dir.path(), {}).train->Read(0, 0, sample.data(), &sample[512]);
    raise(SIGBUS);
  };
  EXPECT_EXIT(read_and_raise(), testing::KilledBySignal(SIGBUS), "");
}

}  // namespace
}  // namespace tender::trainer::data
