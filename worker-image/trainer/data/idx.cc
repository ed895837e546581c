#include "trainer/data/idx.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "trainer/fatal.h"

namespace tender::trainer::data {
namespace {

namespace fs = std::filesystem;

// Deflate cannot do better, so a header that promises more is refused before anything is allocated.
constexpr double kBestCompression = 1032;

struct Array {
  std::vector<int64_t> shape;
  std::unique_ptr<uint8_t[]> bytes;
};

[[noreturn]] void Refuse(const fs::path& path, const std::string& problem) {
  throw Fatal(kInvalidData, path.string() + ": " + problem);
}

Array ReadArray(const fs::path& path, int dimensions) {
  // zlib passes a plain file through.
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) Refuse(path, std::strerror(errno));
  gzbuffer(file.get(), 1 << 18);
  const auto read = [&](uint8_t* into, size_t size) {
    if (gzfread(into, 1, size, file.get()) != size) Refuse(path, "is cut short or damaged; copy it again");
  };
  std::array<uint8_t, 4> word{};
  read(word.data(), word.size());
  if (word != std::array<uint8_t, 4>{0, 0, 8, static_cast<uint8_t>(dimensions)}) {
    Refuse(path, "is not an idx file of unsigned bytes in " + std::to_string(dimensions) + " dimensions");
  }
  Array array;
  double size = 1;
  for (int i = 0; i < dimensions; ++i) {
    read(word.data(), word.size());
    array.shape.push_back(int64_t{word[0]} << 24 | word[1] << 16 | word[2] << 8 | word[3]);
    size *= static_cast<double>(array.shape.back());
  }
  if (size == 0) Refuse(path, "holds no samples");
  if (size > static_cast<double>(fs::file_size(path)) * kBestCompression) {
    Refuse(path, "is far smaller than its header says; copy it again");
  }
  array.bytes = std::make_unique_for_overwrite<uint8_t[]>(static_cast<size_t>(size));
  read(array.bytes.get(), static_cast<size_t>(size));
  // Reading on to the end also makes zlib compare its checksum.
  if (gzread(file.get(), word.data(), 1) != 0) Refuse(path, "is damaged, or longer than its header says");
  return array;
}

std::optional<fs::path> FindFile(const fs::path& dir, const std::string& name) {
  for (const char* suffix : {"", ".gz"}) {
    if (fs::path path = dir / (name + suffix); fs::exists(path)) return path;
  }
  return std::nullopt;
}

class IdxDataset : public Dataset {
 public:
  IdxDataset(const fs::path& images, const fs::path& labels)
      : images_(ReadArray(images, 3)), labels_(ReadArray(labels, 1)) {
    const int64_t count = labels_.shape[0];
    if (images_.shape[0] != count) {
      Refuse(labels,
             "has " + std::to_string(count) + " labels for " + std::to_string(images_.shape[0]) + " images");
    }
    layout_.input_shape = {images_.shape[1], images_.shape[2], 1};
    layout_.classes = *std::max_element(labels_.bytes.get(), labels_.bytes.get() + count) + 1;
  }

  const SampleLayout& layout() const override { return layout_; }
  int64_t size() const override { return labels_.shape[0]; }
  void set_classes(int64_t classes) { layout_.classes = classes; }

  void Read(int64_t index, uint64_t /*seed*/, std::byte* input, std::byte* target) const override {
    const int64_t pixels = images_.shape[1] * images_.shape[2];
    std::memcpy(input, images_.bytes.get() + index * pixels, pixels);
    const int64_t label = labels_.bytes[index];
    std::memcpy(target, &label, sizeof label);
  }

 private:
  Array images_;
  Array labels_;
  SampleLayout layout_;
};

std::unique_ptr<IdxDataset> OpenSplit(const fs::path& dir, const std::string& prefix) {
  const std::string images_name = prefix + "-images-idx3-ubyte";
  const std::string labels_name = prefix + "-labels-idx1-ubyte";
  const auto images = FindFile(dir, images_name);
  const auto labels = FindFile(dir, labels_name);
  if (images && labels) return std::make_unique<IdxDataset>(*images, *labels);
  if (images || labels) Refuse(dir, "lacks " + (images ? labels_name : images_name) + ", plain or as .gz");
  return nullptr;
}

}  // namespace

Splits OpenIdx(const fs::path& dir) {
  if (!fs::is_directory(dir)) Refuse(dir, "is not a folder");
  auto train = OpenSplit(dir, "train");
  if (!train) Refuse(dir, "holds no train-images-idx3-ubyte, plain or as .gz; check the dataset's path");
  auto test = OpenSplit(dir, "t10k");
  if (test) {
    if (test->layout().input_shape != train->layout().input_shape) {
      Refuse(dir, "the t10k images differ in size from the train images");
    }
    const int64_t classes = std::max(train->layout().classes, test->layout().classes);
    train->set_classes(classes);
    test->set_classes(classes);
  }
  return {std::move(train), std::move(test), "test"};
}

}  // namespace tender::trainer::data
