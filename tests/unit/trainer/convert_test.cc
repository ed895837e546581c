#include "trainer/device/convert.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

namespace tender::trainer {
namespace {

template <class T>
std::vector<float> Convert(const data::SampleLayout& layout, const std::vector<T>& inputs) {
  std::vector<float> outputs(inputs.size());
  const Converter converter(layout);
  converter(reinterpret_cast<const std::byte*>(inputs.data()), std::ssize(inputs) / layout.input_elements(),
            outputs.data());
  return outputs;
}

TEST(Converter, NormalisesEachChannelOfEveryPixel) {
  const data::SampleLayout layout{
      .input_shape = {19, 23, 3}, .mean = {0.1F, 0.2F, 0.3F}, .stddev = {0.4F, 0.5F, 0.6F}};
  std::vector<uint8_t> bytes(2 * layout.input_elements());
  std::iota(bytes.begin(), bytes.end(), 0);
  const std::vector<float> floats = Convert(layout, bytes);
  for (size_t i = 0; i < bytes.size(); ++i) {
    ASSERT_EQ(floats[i], (static_cast<float>(bytes[i]) / 255 - layout.mean[i % 3]) / layout.stddev[i % 3])
        << i;
  }
}

TEST(Converter, WidensEveryFloat16Exactly) {
  std::vector<uint16_t> halves(1 << 16);
  std::iota(halves.begin(), halves.end(), 0);
  const auto floats = Convert({.input_type = data::ElementType::kFloat16, .input_shape = {16, 4}}, halves);
  for (const int half : halves) {
    const int exponent = half >> 10 & 31;
    const int fraction = half & 1023;
    if (exponent == 31 && fraction != 0) {
      ASSERT_TRUE(std::isnan(floats[half])) << half;
      continue;
    }
    const double finite =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    ASSERT_EQ(floats[half], (half >> 15 != 0 ? -1 : 1) * (exponent == 31 ? HUGE_VAL : finite)) << half;
  }
}

TEST(Converter, NormalisesFloatsWhereTheyLie) {
  const Converter converter(
      {.input_type = data::ElementType::kFloat32, .input_shape = {1, 2}, .mean = {1, 2}, .stddev = {2, 4}});
  std::vector<float> values = {3, 4, 5, 6};
  converter(reinterpret_cast<const std::byte*>(values.data()), 2, values.data());
  EXPECT_EQ(values, (std::vector<float>{1, 0.5, 2, 1}));
}

}  // namespace
}  // namespace tender::trainer
