#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

#include "trainer/data/file.h"
#include "trainer/data/image/codecs.h"

namespace tender::trainer::data {
namespace {

class Reader {
 public:
  explicit Reader(std::span<const std::byte> file) : rest_(file) {
    int code = 0;
    gif_ = DGifOpen(this, Supply, &code);
    if (gif_ == nullptr) Fail(code);
  }
  Reader(const Reader&) = delete;
  ~Reader() { DGifCloseFile(gif_, nullptr); }

  const GifFileType* operator->() const { return gif_; }

  // Reads up to the first frame's pixels. Returns its transparent colour, or else 0.
  uint8_t FindFrame() {
    uint8_t transparent = 0;
    GifRecordType type = UNDEFINED_RECORD_TYPE;
    for (Check(DGifGetRecordType(gif_, &type)); type == EXTENSION_RECORD_TYPE;
         Check(DGifGetRecordType(gif_, &type))) {
      int code = 0;
      GifByteType* block = nullptr;  // Its length comes first.
      Check(DGifGetExtension(gif_, &code, &block));
      if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr && block[0] >= 4 && (block[1] & 1) != 0)
        transparent = block[4];
      while (block != nullptr) Check(DGifGetExtensionNext(gif_, &block));
    }
    if (type != IMAGE_DESC_RECORD_TYPE) Fail(D_GIF_ERR_NO_IMAG_DSCR);
    Check(DGifGetImageDesc(gif_));
    if (gif_->Image.Width < 1) Fail(D_GIF_ERR_IMAGE_DEFECT);
    return transparent;
  }

  void ReadRow(std::vector<uint8_t>& row) {
    Check(DGifGetLine(gif_, row.data(), static_cast<int>(row.size())));
  }

 private:
  static int Supply(GifFileType* gif, GifByteType* into, int wanted) {
    auto& rest = static_cast<Reader*>(gif->UserData)->rest_;
    const size_t count = std::min<size_t>(wanted, rest.size());
    std::copy_n(rest.data(), count, reinterpret_cast<std::byte*>(into));
    rest = rest.subspan(count);
    return static_cast<int>(count);
  }

  [[noreturn]] static void Fail(int code) {
    const char* cause = GifErrorString(code);
    throw Malformed(std::string("is a damaged GIF (") + (cause != nullptr ? cause : "unknown fault") + ")");
  }

  void Check(int result) const {
    if (result == GIF_ERROR) Fail(gif_->Error);
  }

  std::span<const std::byte> rest_;
  GifFileType* gif_;
};

// Without a palette, an index is a grey.
std::array<GifColorType, 256> ColoursOf(const ColorMapObject* palette) {
  std::array<GifColorType, 256> colours{};
  for (int i = 0; i < (palette != nullptr ? palette->ColorCount : 256); ++i) {
    const auto grey = static_cast<GifByteType>(i);
    colours[i] = palette != nullptr ? palette->Colors[i] : GifColorType{grey, grey, grey};
  }
  return colours;
}

}  // namespace

Patch DecodeGif(std::span<const std::byte> file, const ViewChooser& choose, std::vector<uint8_t>& pixels) {
  Reader reader(file);
  const uint8_t background = reader.FindFrame();
  const GifImageDesc& frame = reader->Image;
  const auto colours = ColoursOf(frame.ColorMap != nullptr ? frame.ColorMap : reader->SColorMap);
  const int64_t width = std::max(reader->SWidth, frame.Left + frame.Width);
  const int64_t height = std::max(reader->SHeight, frame.Top + frame.Height);
  const Canvas canvas(width, height, choose, pixels);
  for (int64_t i = 0; i < width * height; ++i) std::memcpy(canvas.At(i, 0), &colours[background], 3);

  std::vector<uint8_t> row(frame.Width);
  const auto read_rows = [&](int first, int step) {
    for (int y = first; y < frame.Height; y += step) {
      reader.ReadRow(row);
      for (int x = 0; x < frame.Width; ++x)
        std::memcpy(canvas.At(frame.Left + x, frame.Top + y), &colours[row[x]], 3);
    }
  };
  read_rows(0, frame.Interlace ? 8 : 1);
  for (int step = 8; frame.Interlace && step > 1; step /= 2) read_rows(step / 2, step);
  return canvas.patch();
}

}  // namespace tender::trainer::data
