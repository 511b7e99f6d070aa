#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <wavetile/numeric/half.hpp>

namespace wavetile {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

template <class T>
class Float16 : public testing::Test {
 protected:
  static constexpr int fraction_bits = std::is_same_v<T, fp16> ? 10 : 7;
  static constexpr int bias = std::is_same_v<T, fp16> ? 15 : 127;
  static constexpr int infinity_code = (2 * bias + 1) << fraction_bits;

  /// By the format's definition. The code of infinity gives the next power of two.
  static double magnitude_of(int code) {
    const int exponent = code >> fraction_bits;
    const int fraction = code % (1 << fraction_bits);
    return std::ldexp(fraction + (exponent == 0 ? 0 : 1 << fraction_bits),
                      std::max(exponent, 1) - bias - fraction_bits);
  }
};

using Types = testing::Types<fp16, bf16>;
TYPED_TEST_SUITE(Float16, Types);

TYPED_TEST(Float16, EveryFiniteCodeWidensExactlyAndComesBack) {
  for (int code = 0; code < this->infinity_code; ++code) {
    for (const int sign : {0, 0x8000}) {
      const float value = TypeParam::from_bits(code | sign);
      ASSERT_EQ(std::fabs(value), this->magnitude_of(code)) << code;
      ASSERT_EQ(std::signbit(value), sign != 0);
      ASSERT_EQ(TypeParam(value).bits(), code | sign);
    }
  }
}

TYPED_TEST(Float16, RoundsToNearestAndTiesToEven) {
  for (int code = 0; code < this->infinity_code; ++code) {
    const auto tie =
        static_cast<float>((this->magnitude_of(code) + this->magnitude_of(code + 1)) / 2);
    ASSERT_EQ(TypeParam(std::nextafter(tie, 0.0F)).bits(), code);
    ASSERT_EQ(TypeParam(tie).bits(), code + code % 2);
    ASSERT_EQ(TypeParam(std::nextafter(tie, infinity)).bits(), code + 1);
  }
}

TYPED_TEST(Float16, KeepsInfinitiesAndNans) {
  EXPECT_EQ(static_cast<float>(TypeParam(-infinity)), -infinity);
  EXPECT_EQ(static_cast<float>(TypeParam(std::numeric_limits<float>::max())), infinity);
  for (const unsigned bits : {0x7f800001U, 0x7fc00000U, 0xffffffffU}) {
    EXPECT_TRUE(std::isnan(static_cast<float>(TypeParam(std::bit_cast<float>(bits)))));
  }
  for (int code = this->infinity_code + 1; code < 0x8000; ++code) {
    ASSERT_TRUE(std::isnan(static_cast<float>(TypeParam::from_bits(code))));
  }
}

}  // namespace
}  // namespace wavetile
