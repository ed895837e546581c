#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <string>

#include "trainer/data/file.h"
#include "trainer/data/image/codecs.h"

// These keep two codecs out of the program that no RGB image uses. JBIG's library is under the GPL.
extern "C" int TIFFInitJBIG(TIFF* /*tiff*/, int /*scheme*/) { return 0; }
extern "C" int TIFFInitLERC(TIFF* /*tiff*/, int /*scheme*/) { return 0; }

namespace tender::trainer::data {
namespace {

constexpr tmsize_t kLargestAllocationBytes = tmsize_t{1} << 31;

class Reader {
 public:
  explicit Reader(std::span<const std::byte> file) : file_(file) {
    TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
    if (options == nullptr) throw std::bad_alloc();
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, kLargestAllocationBytes);
    TIFFOpenOptionsSetErrorHandlerExtR(options, Remember, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options, [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    tiff_.reset(TIFFClientOpenExt(
        "image", "r", this, Supply, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, Seek,
        [](thandle_t) { return 0; }, [](thandle_t self) -> toff_t { return Of(self).file_.size(); }, nullptr,
        nullptr, options));
    TIFFOpenOptionsFree(options);
    if (!tiff_) Fail();
  }
  Reader(const Reader&) = delete;

  TIFF* get() const { return tiff_.get(); }

  template <class Value>
  Value Field(uint32_t tag) const {
    Value value = 0;
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

  [[noreturn]] void Fail() const {
    throw Malformed(std::string("is a damaged or unsupported TIFF (") + message_.data() + ")");
  }

 private:
  static Reader& Of(void* self) { return *static_cast<Reader*>(self); }

  static int Remember(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                      va_list values) {
    std::vsnprintf(Of(self).message_.data(), Of(self).message_.size(), format, values);
    return 1;
  }

  static tmsize_t Supply(thandle_t self, void* into, tmsize_t wanted) {
    Reader& reader = Of(self);
    const auto rest = reader.file_.subspan(std::min(reader.offset_, reader.file_.size()));
    const tmsize_t count = std::min(wanted, std::ssize(rest));
    std::copy_n(rest.data(), count, static_cast<std::byte*>(into));
    reader.offset_ += count;
    return count;
  }

  static toff_t Seek(thandle_t self, toff_t offset, int from) {
    Reader& reader = Of(self);
    return reader.offset_ = offset + (from == SEEK_CUR   ? reader.offset_
                                      : from == SEEK_END ? reader.file_.size()
                                                         : 0);
  }

  std::span<const std::byte> file_;
  toff_t offset_ = 0;
  std::array<char, 200> message_{};
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

// libtiff multiplies colours by their alpha, unless it is told that they already are. Returns whether they
// are.
bool KeepColoursAsStored(const Reader& reader) {
  uint16_t count = 0;
  const uint16_t* stored = nullptr;
  if (TIFFGetField(reader.get(), TIFFTAG_EXTRASAMPLES, &count, &stored) == 0 || count == 0) return false;
  std::vector<uint16_t> kinds(stored, stored + count);
  if (kinds[0] != EXTRASAMPLE_UNASSALPHA) return kinds[0] == EXTRASAMPLE_ASSOCALPHA;
  kinds[0] = EXTRASAMPLE_ASSOCALPHA;
  TIFFSetField(reader.get(), TIFFTAG_EXTRASAMPLES, count, kinds.data());
  return false;
}

}  // namespace

// Unlike with a JPEG, Pillow turns a TIFF as its orientation says.
Patch DecodeTiff(std::span<const std::byte> file, const ViewChooser& choose, std::vector<uint8_t>& pixels) {
  const Reader reader(file);
  const auto width = reader.Field<uint32_t>(TIFFTAG_IMAGEWIDTH);
  const auto height = reader.Field<uint32_t>(TIFFTAG_IMAGELENGTH);
  const auto orientation = reader.Field<uint16_t>(TIFFTAG_ORIENTATION);
  if (reader.Field<uint16_t>(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_INT)
    throw Malformed("is an unsupported TIFF (its samples are signed)");
  const bool transposed = orientation >= ORIENTATION_LEFTTOP;
  const int64_t across = transposed ? height : width;
  const int64_t down = transposed ? width : height;
  const Canvas canvas(across, down, choose, pixels);
  const bool multiplied = KeepColoursAsStored(reader);
  const auto raster = std::make_unique_for_overwrite<uint32_t[]>(across * down);
  // Asking for the file's own orientation gives the rows as they are stored.
  if (TIFFReadRGBAImageOriented(reader.get(), width, height, raster.get(), orientation, /*stop=*/1) == 0)
    reader.Fail();

  const int corner = (orientation - 1) % 4;  // Where the first pixel belongs, clockwise from the top left.
  for (int64_t y = 0; y < down; ++y) {
    for (int64_t x = 0; x < across; ++x) {
      const uint32_t pixel = raster[transposed ? x * width + y : y * width + x];
      uint8_t* out =
          canvas.At(corner == 1 || corner == 2 ? across - 1 - x : x, corner >= 2 ? down - 1 - y : y);
      const uint32_t alpha = TIFFGetA(pixel);
      for (uint32_t value : {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)}) {
        if (multiplied) value = alpha == 0 ? 0 : std::min(255U, value * 255 / alpha);
        *out++ = static_cast<uint8_t>(value);
      }
    }
  }
  return canvas.patch();
}

}  // namespace tender::trainer::data
