// Small, valid image files.
#pragma once

#include <string>

namespace tender::trainer::data {

std::string TinyPng();
// With 1, 3 or 4 components.
std::string TinyJpeg(int components, bool progressive);

}  // namespace tender::trainer::data
