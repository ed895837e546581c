// From the bytes of an image file to a sample. All of these throw Malformed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "trainer/data/image/resize.h"

namespace tender::trainer::data {

// Writes a square of RGB pixels, with the colours of Pillow's convert("RGB"). The content tells a JPEG from a
// PNG, never the name. Any thread may call.
void DecodeImage(std::span<const std::byte> file, const ImageOptions& options, uint64_t seed, uint8_t* out);

// Takes the image's width and height, before anything of that size is allocated.
using ViewChooser = std::function<View(int64_t, int64_t)>;

// Each decodes at least the view, into `pixels`. A JPEG comes shrunk, as far as leaves the view `size`
// pixels.
Patch DecodeJpeg(std::span<const std::byte> file, const ViewChooser& choose, int size,
                 std::vector<uint8_t>& pixels);
Patch DecodePng(std::span<const std::byte> file, const ViewChooser& choose, std::vector<uint8_t>& pixels);

}  // namespace tender::trainer::data
