// The types of 8 bits and fewer, against independent tables: on the host, in device code, and
// through the packed conversions that kernels use.
#include <gmock/gmock.h>

#include <array>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <wavetile/wavetile.hpp>

#include "../support/backend.hpp"
#include "../support/tables.hpp"

#if WAVETILE_CUDA
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#elif defined(__HIP__)
#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_fp8.h>
#endif

namespace wavetile::test {
namespace {

template <class T>
std::vector<std::uint32_t> table(const char* line) {
  return table_line("formats.txt", detail::concat(name_of(detail::element_type_of<T>), " ", line),
                    std::hex);
}

template <class T>
std::vector<float> floats_in(const char* line) {
  std::vector<float> values;
  for (const std::uint32_t bits : table<T>(line)) values.push_back(std::bit_cast<float>(bits));
  return values;
}

template <class T>
std::vector<T> all_codes() {
  std::vector<T> codes(1 << detail::bits_of<T>);
  for (std::size_t code = 0; code < codes.size(); ++code) codes[code] = T::from_bits(code);
  return codes;
}

template <class T, class Wide>
void expect_decoded(const std::vector<Wide>& values) {
  const std::vector<float> expected = floats_in<T>("decode");
  ASSERT_EQ(values.size(), expected.size());
  for (std::size_t code = 0; code < values.size(); ++code) {
    const float value = values[code];
    if (std::isnan(value) && std::isnan(expected[code])) continue;
    EXPECT_EQ(std::bit_cast<std::uint32_t>(value), std::bit_cast<std::uint32_t>(expected[code]))
        << code;
  }
}

/// Any NaN code will do for a NaN, and the tables say nothing of it in types that have none.
template <class T>
void expect_rounded(const std::vector<T>& codes, const char* line) {
  const std::vector<float> inputs = floats_in<T>("input");
  const std::vector<std::uint32_t> expected = table<T>(line);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (std::isnan(inputs[i])) {
      EXPECT_THAT(static_cast<float>(codes.at(i)),
                  testing::NanSensitiveFloatEq(detail::bits_of<T> < 8 ? 0 : inputs[i]));
    } else {
      EXPECT_EQ(codes.at(i).bits(), expected[i]) << line << " " << std::hexfloat << inputs[i];
    }
  }
}

/// Bytes hold the codes, since a DeviceBuffer would pack some.
template <class T>
__global__ void convert_each(const float* inputs, std::uint8_t* codes, float* values,
                             Saturation saturation) {
  codes[blockIdx.x] = T(inputs[blockIdx.x], saturation).bits();
  if (blockIdx.x < 1U << detail::bits_of<T>) values[blockIdx.x] = T::from_bits(blockIdx.x);
}

template <class T>
void expect_on_device(Saturation saturation, const char* line) {
  const DeviceBuffer<float> inputs(floats_in<T>("input"));
  DeviceBuffer<std::uint8_t> codes(inputs.size());
  DeviceBuffer<float> values(1 << detail::bits_of<T>);
  const auto error =
      detail::runtime::launch(&convert_each<T>, inputs.size(), 1, nullptr, inputs.data(),
                              codes.data(), values.data(), saturation);
  ASSERT_EQ(detail::runtime::status_of(error, "").message(), "");
  std::vector<T> rounded;
  for (const std::uint8_t code : codes.to_host()) rounded.push_back(T::from_bits(code));
  expect_rounded(rounded, line);
  expect_decoded<T>(values.to_host());
}

template <class T>
class NarrowType : public testing::Test {};

using Types = testing::Types<e4m3, e5m2, e4m3_fnuz, e5m2_fnuz, e2m3, e3m2, e2m1>;
TYPED_TEST_SUITE(NarrowType, Types);

TYPED_TEST(NarrowType, FollowsTheTablesOnTheHost) {
  expect_decoded<TypeParam>(all_codes<TypeParam>());
  std::vector<TypeParam> saturated;
  std::vector<TypeParam> rounded;
  for (const float input : floats_in<TypeParam>("input")) {
    saturated.emplace_back(input);
    rounded.emplace_back(input, Saturation::none);
  }
  expect_rounded(saturated, "saturated");
  expect_rounded(rounded, "rounded");
}

TYPED_TEST(NarrowType, FollowsTheTablesInDeviceCode) {
  if (!backend::arch()) GTEST_SKIP() << "no GPU";
  expect_on_device<TypeParam>(Saturation::finite, "saturated");
  expect_on_device<TypeParam>(Saturation::none, "rounded");
}

TYPED_TEST(NarrowType, FollowsTheTablesWhenPacked) {
  if (!backend::arch()) GTEST_SKIP() << "no GPU";
  const DeviceBuffer<float> inputs(floats_in<TypeParam>("input"));
  const auto count = static_cast<Index>(inputs.size());
  DeviceBuffer<TypeParam> rounded(count);
  ASSERT_TRUE(
      quantize(row_major(inputs.data(), 1, count), row_major(rounded.data(), 1, count)).ok());
  expect_rounded(rounded.to_host(), "saturated");

  const DeviceBuffer<TypeParam> codes(all_codes<TypeParam>());
  const auto all = static_cast<Index>(codes.size());
  DeviceBuffer<float> values(all);
  ASSERT_TRUE(dequantize(row_major(codes.data(), 1, all), row_major(values.data(), 1, all)).ok());
  expect_decoded<TypeParam>(values.to_host());
}

TEST(ScaleType, FollowsTheTablesOnTheHost) {
  expect_decoded<e8m0>(all_codes<e8m0>());
  std::vector<e8m0> rounded;
  for (const float input : floats_in<e8m0>("input")) rounded.emplace_back(input);
  expect_rounded(rounded, "rounded");
  EXPECT_EQ(e8m0(0.0F, Saturation::finite).bits(), 0);
  EXPECT_EQ(e8m0(HUGE_VALF, Saturation::finite).bits(), 254);
}

TEST(ScaleType, FollowsTheTablesInDeviceCode) {
  if (!backend::arch()) GTEST_SKIP() << "no GPU";
  expect_on_device<e8m0>(Saturation::none, "rounded");
}

TEST(PackedTypes, AreALittleEndianStreamOfBits) {
  std::array<std::uint8_t, 3> bytes{};
  const std::array pair{1.0F, -6.0F};
  ASSERT_TRUE(
      host::quantize(row_major(pair.data(), 1, 2), row_major<e2m1>(bytes.data(), 1, 2)).ok());
  EXPECT_EQ(bytes[0], 0xf2);
  const std::array codes_1_to_4{0.125F, 0.25F, 0.375F, 0.5F};
  ASSERT_TRUE(
      host::quantize(row_major(codes_1_to_4.data(), 1, 4), row_major<e2m3>(bytes.data(), 1, 4))
          .ok());
  EXPECT_THAT(bytes, testing::ElementsAre(0x81, 0x30, 0x10));
}

TEST(PackedTypes, AreNotPackedTwice) {
  EXPECT_EQ(e2m1::from_bits(0x0f), -6.0F);
  EXPECT_THROW(e2m1::from_bits(0x10), std::invalid_argument);
  EXPECT_THROW(e3m2::from_bits(0x40), std::invalid_argument);
  if (!backend::arch()) GTEST_SKIP() << "no GPU";
  constexpr std::uint8_t packed = 0x72;
  EXPECT_THROW(DeviceBuffer(std::vector(4, std::bit_cast<e2m1>(packed))), std::invalid_argument);
  EXPECT_THROW(DeviceBuffer(std::vector(4, std::bit_cast<e2m3>(packed))), std::invalid_argument);
}

TEST(PackedTypes, PointersMoveByElementsAndWholeBytes) {
  std::array<std::uint8_t, 12> bytes{};
  const auto fp4 = row_major<e2m1>(bytes.data(), 2, 8).data;
  const auto fp6 = row_major<const e2m3>(bytes.data(), 2, 8).data;
  EXPECT_EQ((fp4 + 10 - 2).bytes(), &bytes[4]);
  EXPECT_EQ((fp6 + 8).bytes(), &bytes[6]);
  EXPECT_THROW(fp4 + 3, std::invalid_argument);
  EXPECT_THROW(fp6 + 8 - 2, std::invalid_argument);
  if (!backend::arch()) GTEST_SKIP() << "no GPU";

  const DeviceBuffer codes(all_codes<e2m1>());
  DeviceBuffer<float> values(2);
  ASSERT_TRUE(dequantize(row_major(codes.data() + 6, 1, 2), row_major(values.data(), 1, 2)).ok());
  EXPECT_THAT(values.to_host(), testing::ElementsAre(4, 6));
}

#ifndef WAVETILE_SIMULATOR
template <class Theirs, class Ours>
void expect_same_meaning() {
  const Theirs value(-1.5F);
  const MatrixView<const Ours, Layout::row_major> view = row_major(&value, 1, 1);
  EXPECT_EQ(static_cast<float>(detail::load_element(view.data, 0)), -1.5F);
}

TEST(VendorTypes, GoIntoViewsWithNoCast) {
  expect_same_meaning<__half, fp16>();
#if WAVETILE_CUDA
  expect_same_meaning<__nv_bfloat16, bf16>();
  expect_same_meaning<__nv_fp8_e4m3, e4m3>();
  expect_same_meaning<__nv_fp8_e5m2, e5m2>();
#else
  expect_same_meaning<__hip_bfloat16, bf16>();
  expect_same_meaning<hip_bfloat16, bf16>();
  expect_same_meaning<__hip_fp8_e4m3, e4m3>();
  expect_same_meaning<__hip_fp8_e5m2, e5m2>();
  expect_same_meaning<__hip_fp8_e4m3_fnuz, e4m3_fnuz>();
  expect_same_meaning<__hip_fp8_e5m2_fnuz, e5m2_fnuz>();
#endif
}
#endif

}  // namespace
}  // namespace wavetile::test
