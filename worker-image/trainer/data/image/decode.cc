#include "trainer/data/image/decode.h"

#include <string>

#include "trainer/data/file.h"

namespace tender::trainer::data {
namespace {

// Where Pillow takes an image for a decompression bomb.
constexpr int64_t kMostPixels = 178'956'970;

}  // namespace

void DecodeImage(std::span<const std::byte> file, const ImageOptions& options, uint64_t seed, uint8_t* out) {
  thread_local std::vector<uint8_t> pixels;
  const ViewChooser choose = [&](int64_t width, int64_t height) {
    if (width * height > kMostPixels) {
      throw Malformed("has " + std::to_string(width) + "x" + std::to_string(height) +
                      " pixels, over the limit of " + std::to_string(kMostPixels));
    }
    return ChooseView(static_cast<int>(width), static_cast<int>(height), options, seed);
  };
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  if (text.starts_with("\xff\xd8\xff")) {
    Resize(DecodeJpeg(file, choose, options.size, pixels), options.size, out);
  } else if (text.starts_with("\x89PNG")) {
    Resize(DecodePng(file, choose, pixels), options.size, out);
  } else {
    throw Malformed(file.empty() ? "is empty" : "is neither a JPEG nor a PNG");
  }
}

}  // namespace tender::trainer::data
