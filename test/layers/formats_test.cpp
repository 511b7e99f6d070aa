// Making and reading the formats of weights: `quantize` with groups, and swizzled scales.
#include "../support/tables.hpp"
#include "matrices.hpp"

namespace wavetile::test {
namespace {

/// Each value comes back to within `steps` of its group's largest magnitude.
template <class W>
void expect_round_trip(float steps, Index group, bool is_offset = false) {
  constexpr Index n = 5;
  constexpr Index k = 300;
  const Setting setting{is_offset ? Fill::positive : Fill::normal, 0, 2};
  Matrix<float> source(n, k, setting);
  W narrow(n, k, setting.with(Fill::poison));
  auto back = poisoned<float>(n, k, setting);
  ASSERT_EQ(quantize(source.view(), narrow.view()).message(), "");
  ASSERT_EQ(dequantize(narrow.view(), back.view()).message(), "");
  EXPECT_TRUE(narrow.is_padding_intact());
  const std::vector<float> given = source.values();
  const std::vector<float> found = back.values();
  for (Index i = 0; i < std::ssize(given); ++i) {
    const Index first = i - i % k % group;
    float amax = 0;
    for (Index j = first; j < std::min(first + group, i - i % k + k); ++j)
      amax = std::max(amax, std::fabs(given[j]));
    ASSERT_LE(std::fabs(found[i] - given[i]), steps * amax) << i;
  }
}

using Formats = OnDevice;

// Half a step, and what the rounding of the scale adds at the end of the range.
TEST_F(Formats, Int4ComesBack) {
  expect_round_trip<Grouped<int4, 128, bf16>>(0.5F / 7 + 0x1p-8F, 128);
}

TEST_F(Formats, Int8ComesBack) {
  expect_round_trip<Scaled<int8, Scales::rows>>(0.5F / 127 + 0x1p-22F, 300);
  expect_round_trip<Grouped<int8, 0, float>>(0.5F / 127 + 0x1p-22F, 300);
}

TEST_F(Formats, ZerosGiveOneSignAllCodes) {
  expect_round_trip<Grouped<uint4, 32, fp16, uint4, by_rows, by_columns>>(0.5F / 15 + 0x1p-11F, 32,
                                                                          true);
  expect_round_trip<Grouped<uint4, 32, fp16, uint4>>(1.0F / 15 + 0x1p-10F, 32);
}

// FP4's widest gap is from 4 to 6.
TEST_F(Formats, NvFp4ComesBack) { expect_round_trip<NvFp4>((1 + 0x1p-4F) / 6, 16); }

/// Each group holds one value near an end of Wide's range, and a smaller one of either sign.
template <class Wide, class W>
void expect_the_largest_to_stay_finite(float share) {
  constexpr Index n = 64;
  constexpr Index k = 16;
  const std::uint32_t most = detail::largest_code(detail::element_type_of<Wide>);
  std::vector<Wide> values(n * k, Wide(0.0F));
  for (Index row = 0; row < n; ++row) {
    const auto large = static_cast<float>(detail::from_code<Wide>(most - row / 16));
    const float sign = row % 2 == 0 ? 1 : -1;
    values[row * k + 1] = Wide(sign * large);
    values[row * k + 2] = Wide(-sign * large * (static_cast<float>(row / 2 % 8) / 7));
  }
  const DeviceBuffer source(values);
  W narrow(n, k, {Fill::poison});
  auto back = poisoned<Wide>(n, k);
  ASSERT_EQ(quantize(row_major(source.data(), n, k), narrow.view()).message(), "");
  ASSERT_EQ(dequantize(narrow.view(), back.view()).message(), "");
  const std::vector<float> found = back.values();
  const double largest = static_cast<float>(detail::from_code<Wide>(most));
  for (Index i = 0; i < n * k; ++i)
    ASSERT_NEAR(found[i], static_cast<float>(values[i]), share * largest) << i;
}

// A whole step, and what the rounding of the scale adds.
TEST_F(Formats, TheLargestFiniteValuesComeBackFinite) {
  expect_the_largest_to_stay_finite<fp16, Grouped<uint4, 16, fp16, uint4>>(2.0F / 15 + 0x1p-10F);
  expect_the_largest_to_stay_finite<bf16, Grouped<int4, 16, bf16, bf16>>(2.0F / 15 + 0x1p-7F);
  expect_the_largest_to_stay_finite<fp16, Grouped<e2m1, 16, fp16, fp16>>(2.0F / 6 + 0x1p-10F);
  expect_the_largest_to_stay_finite<float, NvFp4>(2.0F / 6 + 0x1p-4F);
}

/// The tensors of one layer of 12 x 96 weights, as compressed-tensors stores them.
struct Checkpoint {
  static constexpr Index n = 12;
  static constexpr Index k = 96;

  std::string name;

  [[nodiscard]] std::vector<uint8> bytes(const char* tensor) const {
    const std::vector<std::uint32_t> all =
        table_line("checkpoints.txt", name + " " + tensor, std::hex);
    return {all.begin(), all.end()};
  }

  /// To within `share` of each weight that the package decompresses.
  template <class W>
  void expect_weights(const W& w, float share) const {
    auto found = poisoned<bf16, by_columns>(k, n);
    ASSERT_EQ(dequantize(w, found.view()).message(), "");
    const std::vector<float> values = found.values();
    const std::vector<std::uint32_t> bits =
        table_line("checkpoints.txt", name + " decompressed", std::hex);
    ASSERT_EQ(values.size(), bits.size());
    for (std::size_t i = 0; i < bits.size(); ++i) {
      const auto expected = detail::bit_cast<float>(bits[i]);
      ASSERT_NEAR(values[i], expected, share * std::fabs(expected)) << name << " " << i;
    }
  }
};

const void* untyped(const DeviceBuffer<uint8>& bytes) { return bytes.data(); }

TEST_F(Formats, SymmetricInt4OfCompressedTensors) {
  const Checkpoint layer{"symmetric"};
  std::vector<uint8> codes = layer.bytes("weight_packed");
  for (uint8& pair : codes) pair ^= 0x88;
  const DeviceBuffer q(codes);
  const DeviceBuffer scales(layer.bytes("weight_scale"));
  layer.expect_weights(group_scaled<32>(col_major<int4>(untyped(q), 96, 12),
                                        col_major<bf16>(untyped(scales), 3, 12)),
                       0);
}

TEST_F(Formats, AsymmetricInt4OfCompressedTensors) {
  const Checkpoint layer{"asymmetric"};
  const std::vector<uint8> stored = layer.bytes("weight_zero_point");
  std::vector<uint8> turned(stored.size());
  // From 2 x 3 words to 3 x 2.
  for (std::size_t i = 0; i < stored.size(); ++i)
    turned[(i / 4 % 3 * 2 + i / 12) * 4 + i % 4] = stored[i];
  const DeviceBuffer q(layer.bytes("weight_packed"));
  const DeviceBuffer scales(layer.bytes("weight_scale"));
  const DeviceBuffer zeros(turned);
  layer.expect_weights(group_scaled<32>(col_major<uint4>(untyped(q), 96, 12),
                                        col_major<bf16>(untyped(scales), 3, 12),
                                        row_major<uint4>(untyped(zeros), 3, 12, 16)),
                       0);
}

// The package divides where Wavetile multiplies, so a weight may round to the next bf16.
TEST_F(Formats, NvFp4OfCompressedTensors) {
  const Checkpoint layer{"nvfp4"};
  const DeviceBuffer q(layer.bytes("weight_packed"));
  const DeviceBuffer scales(layer.bytes("weight_scale"));
  float divisor = 0;
  std::memcpy(&divisor, layer.bytes("weight_global_scale").data(), sizeof divisor);
  const DeviceBuffer factor(std::vector{1 / divisor});
  layer.expect_weights(scaled(group_scaled<16>(col_major<e2m1>(untyped(q), 96, 12),
                                               col_major<e4m3>(untyped(scales), 6, 12)),
                              factor.data()),
                       0x1p-7F);
}

/// PyTorch's `to_blocked` pads, views as (tile rows, 4, 32, tile columns, 4), and permutes that to
/// (tile rows, tile columns, 32, 4, 4).
TEST_F(Formats, SwizzledScalesAreRead) {
  constexpr Index rows = 200;
  constexpr Index blocks = 10;
  const auto code_at = [](Index matrix, Index row, Index block) {
    return static_cast<uint8>(row < rows && block < blocks ? (matrix * 101 + row * 11 + block) % 251
                                                           : 0);
  };
  std::vector<uint8> swizzled;
  for (Index tile = 0; tile < Index{2} * 2 * 3; ++tile) {
    for (Index line = 0; line < 32; ++line) {
      for (Index i = 0; i < 16; ++i) {
        swizzled.push_back(
            code_at(tile / 6, tile / 3 % 2 * 128 + i / 4 * 32 + line, tile % 3 * 4 + i % 4));
      }
    }
  }
  const DeviceBuffer on_device(swizzled);
  auto scales = poisoned<e8m0>(rows, blocks, {.padding = 3, .count = 2});
  std::vector<e4m3> on_host(2 * rows * blocks);
  ASSERT_EQ(unswizzle(on_device.data(), scales.view()).message(), "");
  ASSERT_EQ(host::unswizzle(swizzled.data(),
                            batched(row_major(on_host.data(), rows, blocks), 2, rows * blocks))
                .message(),
            "");
  EXPECT_TRUE(scales.is_padding_intact());
  const auto codes = scales.codes();
  for (Index i = 0; i < std::ssize(on_host); ++i) {
    const uint8 expected = code_at(i / blocks / rows, i / blocks % rows, i % blocks);
    ASSERT_EQ(on_host[i].bits(), expected) << i;
    ASSERT_EQ(codes[i / blocks * (blocks + 3) + i % blocks], expected) << i;
  }
  EXPECT_THAT(unswizzle(nullptr, scales.view()).message(),
              testing::StartsWith("source: the pointer is null"));
  EXPECT_EQ(unswizzle(scales.view().data, scales.view()).code(), StatusCode::overlap);
}

}  // namespace
}  // namespace wavetile::test
