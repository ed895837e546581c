#include "tiny_images.h"

#include <png.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

// It needs <cstdio> first.
#include <jpeglib.h>

namespace tender::trainer::data {
namespace {

constexpr int kWidth = 53;
constexpr int kHeight = 41;

std::vector<uint8_t> Stripes() {
  std::vector<uint8_t> pixels(size_t{4} * kWidth * kHeight);
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<uint8_t>(i / 3);
  return pixels;
}

}  // namespace

std::string TinyPng() {
  png_image image{
      .version = PNG_IMAGE_VERSION, .width = kWidth, .height = kHeight, .format = PNG_FORMAT_RGBA};
  std::string file(1 << 16, 0);
  size_t size = file.size();
  png_image_write_to_memory(&image, file.data(), &size, 0, Stripes().data(), 0, nullptr);
  return file.substr(0, size);
}

std::string TinyJpeg(int components, bool progressive) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct info{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&info);
  std::string file(1 << 16, 0);
  auto* start = reinterpret_cast<uint8_t*>(file.data());
  unsigned long size = file.size();
  jpeg_mem_dest(&info, &start, &size);
  info.image_width = kWidth;
  info.image_height = kHeight;
  info.input_components = components;
  info.in_color_space = components == 1 ? JCS_GRAYSCALE : components == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&info);
  if (progressive) jpeg_simple_progression(&info);
  jpeg_start_compress(&info, TRUE);
  std::vector<uint8_t> pixels = Stripes();
  for (JSAMPROW row = pixels.data(); info.next_scanline < kHeight; row += kWidth * components) {
    jpeg_write_scanlines(&info, &row, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  return file.substr(0, size);
}

}  // namespace tender::trainer::data
