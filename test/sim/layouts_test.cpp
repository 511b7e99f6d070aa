// Runs each matrix instruction on operands that are dealt to the lanes by independent tables.
#include <cstring>
#include <random>

#include "../support/tables.hpp"
#include "harness.hpp"

namespace wavetile::test {
namespace {

const unsigned char* bytes_at(const void* address) {
  return static_cast<const unsigned char*>(address);
}

using Order = std::vector<std::uint32_t>;

/// For each lane and element in turn, the row-major index of what it holds.
Order layout_of(const std::string& shape, const char* matrix) {
  return table_line("mfma_layouts.txt", shape + " " + matrix);
}

template <class T>
DeviceBuffer<T> dealt(const std::vector<float>& matrix, const Order& layout) {
  std::vector<T> registers(layout.size());
  for (std::size_t i = 0; i < layout.size(); ++i) registers[i] = T(matrix.at(layout[i]));
  return DeviceBuffer<T>(registers);
}

/// Small integers, which every type holds and whose sums are exact.
std::vector<float> random_matrix(int count, std::mt19937& generator) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(generator() % 9) - 4;
  return values;
}

template <class Operand, class Sums, class Multiply>
__global__ void multiply_once(const Multiply* multiply, const unsigned char* a, int a_bytes,
                              const unsigned char* b, int b_bytes, Sums* sums) {
  Operand x{};
  Operand y{};
  std::memcpy(&x, a + threadIdx.x * a_bytes, a_bytes);
  std::memcpy(&y, b + threadIdx.x * b_bytes, b_bytes);
  sums[threadIdx.x] = (*multiply)(x, y, sums[threadIdx.x]);
}

/// `scale_of(row, column, k)` is what `multiply` applies to each product.
template <class A, class B, int Width, int K, class Operand, class Multiply, class ScaleOf>
void check_product(const Multiply& multiply, ScaleOf scale_of, bool exists) {
  using detail::bits_of;
  const auto shape = [](int bits) { return detail::concat(Width, "x", Width, "x", K, "_b", bits); };
  std::mt19937 generator(K);
  const auto a = random_matrix(Width * K, generator);
  const auto b = random_matrix(K * Width, generator);
  auto d = random_matrix(Width * Width, generator);
  const Order d_layout = layout_of(shape(bits_of<A>), "D");
  const auto a_registers = dealt<A>(a, layout_of(shape(bits_of<A>), "A"));
  const auto b_registers = dealt<B>(b, layout_of(shape(bits_of<B>), "B"));
  using Sum = detail::ElementOf<detail::sum_type({.type = detail::element_type_of<A>},
                                                 {.type = detail::element_type_of<B>})>;
  auto sums = dealt<Sum>(d, d_layout);
  for (int i = 0; i < Width * Width; ++i) {
    for (int k = 0; k < K; ++k) {
      d[i] += a[i / Width * K + k] * b[k * Width + i % Width] * scale_of(i / Width, i % Width, k);
    }
  }

  using Sums = Vec<Sum, Width * Width / 64>;
  const std::string fault =
      launch(multiply_once<Operand, Sums, Multiply>, 1, 64, &multiply, bytes_at(a_registers.data()),
             Width * K / 64 * bits_of<A> / 8, bytes_at(b_registers.data()),
             Width * K / 64 * bits_of<B> / 8, reinterpret_cast<Sums*>(sums.data()));
  if (exists) {
    EXPECT_EQ(fault, "");
    EXPECT_EQ(sums.to_host(), dealt<Sum>(d, d_layout).to_host());
  } else {
    EXPECT_THAT(fault, testing::HasSubstr("missing instruction"));
  }
}

template <class A, int Width, int K, class B = A, class Builtin>
void check(const Builtin& builtin, bool exists) {
  SCOPED_TRACE(builtin.instruction.name);
  check_product<A, B, Width, K, Vec<A, Width * K / 64>>(
      [&](auto a, auto b, auto sums) { return builtin(a, b, sums, 0, 0, 0); },
      [](int, int, int) { return 1.0F; }, exists);
}

/// The formats are those of the instruction set's table: e4m3, e5m2, e2m3, e3m2 and e2m1.
template <class A, class B, int Width, class Builtin>
void check_scaled(const Builtin& builtin, int format_a, int format_b) {
  constexpr int k = 2048 / Width;
  SCOPED_TRACE(detail::concat(builtin.instruction.name, " ", format_a, " ", format_b));
  const std::string shape = detail::concat(Width, "x", Width, "x", k, "_scales");
  const Order a_lanes = layout_of(shape, "A");
  const Order b_lanes = layout_of(shape, "B");
  const auto exponent = [](std::uint32_t index) { return static_cast<int>(index * index % 7) - 2; };
  check_product<A, B, Width, k, Vec<int, 8>>(
      [&](auto a, auto b, auto sums) {
        return builtin(a, b, sums, format_a, format_b, 0, 127 + exponent(a_lanes[threadIdx.x]), 2,
                       (127 + exponent(b_lanes[threadIdx.x] + 1)) << 16 | 0xffff);
      },
      [&](int row, int column, int depth) {
        return std::ldexp(
            1.0F, exponent(row * k / 32 + depth / 32) + exponent(depth / 32 * Width + column + 1));
      },
      this_arch == Arch::gfx950);
}

TEST_F(Simulator, MatrixInstructionsFollowTheTablesOnTheTargetsThatHaveThem) {
  const bool has_mfma = this_arch != Arch::gfx906;
  const bool has_old_bf16 = this_arch == Arch::gfx908 || this_arch == Arch::gfx90a;
  const bool has_new_bf16 = has_mfma && this_arch != Arch::gfx908;
  const bool has_deep = this_arch == Arch::gfx950;
  check<float, 16, 4>(__builtin_amdgcn_mfma_f32_16x16x4f32, has_mfma);
  check<float, 32, 2>(__builtin_amdgcn_mfma_f32_32x32x2f32, has_mfma);
  check<float, 16, 8>(__builtin_amdgcn_mfma_f32_16x16x8_xf32, this_arch == Arch::gfx942);
  check<float, 32, 4>(__builtin_amdgcn_mfma_f32_32x32x4_xf32, this_arch == Arch::gfx942);
  check<fp16, 16, 16>(__builtin_amdgcn_mfma_f32_16x16x16f16, has_mfma);
  check<fp16, 32, 8>(__builtin_amdgcn_mfma_f32_32x32x8f16, has_mfma);
  check<fp16, 16, 32>(__builtin_amdgcn_mfma_f32_16x16x32_f16, has_deep);
  check<fp16, 32, 16>(__builtin_amdgcn_mfma_f32_32x32x16_f16, has_deep);
  check<bf16, 16, 8>(__builtin_amdgcn_mfma_f32_16x16x8bf16, has_old_bf16);
  check<bf16, 32, 4>(__builtin_amdgcn_mfma_f32_32x32x4bf16, has_old_bf16);
  check<bf16, 16, 16>(__builtin_amdgcn_mfma_f32_16x16x16bf16_1k, has_new_bf16);
  check<bf16, 32, 8>(__builtin_amdgcn_mfma_f32_32x32x8bf16_1k, has_new_bf16);
  check<bf16, 16, 32>(__builtin_amdgcn_mfma_f32_16x16x32_bf16, has_deep);
  check<bf16, 32, 16>(__builtin_amdgcn_mfma_f32_32x32x16_bf16, has_deep);
}

TEST_F(Simulator, IntegerAndDoubleInstructionsFollowTheTables) {
  using std::int8_t;
  const bool has_old = this_arch == Arch::gfx908 || this_arch == Arch::gfx90a;
  check<int8_t, 16, 16>(__builtin_amdgcn_mfma_i32_16x16x16i8, has_old);
  check<int8_t, 32, 8>(__builtin_amdgcn_mfma_i32_32x32x8i8, has_old);
  check<int8_t, 16, 32>(__builtin_amdgcn_mfma_i32_16x16x32_i8, this_arch >= Arch::gfx942);
  check<int8_t, 32, 16>(__builtin_amdgcn_mfma_i32_32x32x16_i8, this_arch >= Arch::gfx942);
  check<int8_t, 16, 64>(__builtin_amdgcn_mfma_i32_16x16x64_i8, this_arch == Arch::gfx950);
  check<int8_t, 32, 32>(__builtin_amdgcn_mfma_i32_32x32x32_i8, this_arch == Arch::gfx950);
  check<double, 16, 4>(__builtin_amdgcn_mfma_f64_16x16x4f64, this_arch >= Arch::gfx90a);
}

TEST_F(Simulator, Dot4TakesSignedBytes) {
  EXPECT_EQ(__builtin_amdgcn_sdot4(0x7f80ff02, 0x0180037f, -5, false), 127 + 16384 - 3 + 254 - 5);
}

__global__ void multiply_as_xf32(float a, float b, float* result) {
  *result = __builtin_amdgcn_mfma_f32_16x16x8_xf32(Vec<float, 2>{a, 0}, Vec<float, 2>{b, 0},
                                                   Vec<float, 4>{}, 0, 0, 0)[0];
}

TEST_F(Simulator, Xf32TruncatesBothInputsToTenFractionBits) {
  if (this_arch != Arch::gfx942) GTEST_SKIP() << "only gfx942 has xf32";
  DeviceBuffer<float> result(1);
  ASSERT_EQ(launch(multiply_as_xf32, 1, 64, 0x1.007ffep0F, -0x1.fffffep0F, result.data()), "");
  EXPECT_EQ(result.to_host().front(), 4 * 0x1.004p0F * -0x1.ffcp0F);
}

TEST_F(Simulator, Fp8InstructionsAreFnuzOnGfx942AndOcpOnGfx950) {
  using Fp8 = std::conditional_t<this_arch == Arch::gfx942, e4m3_fnuz, e4m3>;
  using Bf8 = std::conditional_t<this_arch == Arch::gfx942, e5m2_fnuz, e5m2>;
  const bool exists = this_arch >= Arch::gfx942;
  check<Fp8, 16, 32, Fp8>(__builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8, exists);
  check<Fp8, 16, 32, Bf8>(__builtin_amdgcn_mfma_f32_16x16x32_fp8_bf8, exists);
  check<Bf8, 16, 32, Fp8>(__builtin_amdgcn_mfma_f32_16x16x32_bf8_fp8, exists);
  check<Bf8, 16, 32, Bf8>(__builtin_amdgcn_mfma_f32_16x16x32_bf8_bf8, exists);
  check<Fp8, 32, 16, Fp8>(__builtin_amdgcn_mfma_f32_32x32x16_fp8_fp8, exists);
  check<Fp8, 32, 16, Bf8>(__builtin_amdgcn_mfma_f32_32x32x16_fp8_bf8, exists);
  check<Bf8, 32, 16, Fp8>(__builtin_amdgcn_mfma_f32_32x32x16_bf8_fp8, exists);
  check<Bf8, 32, 16, Bf8>(__builtin_amdgcn_mfma_f32_32x32x16_bf8_bf8, exists);
}

TEST_F(Simulator, ScaledInstructionsFollowTheTablesForMixedWidths) {
  const auto& small = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4;
  const auto& large = __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4;
  check_scaled<e4m3, e2m1, 16>(small, 0, 4);
  check_scaled<e2m3, e5m2, 16>(small, 2, 1);
  check_scaled<e2m1, e3m2, 16>(small, 4, 3);
  check_scaled<e5m2, e2m3, 32>(large, 1, 2);
  check_scaled<e3m2, e2m1, 32>(large, 3, 4);
  check_scaled<e2m1, e4m3, 32>(large, 4, 0);
}

template <class T>
__global__ void read_transposed(const std::uint64_t* given, std::uint64_t* read, unsigned lanes) {
  unsigned char* own = lds_allocate<64 * 8>() + (threadIdx.x * 5 % 64) * 8;
  lds_store(own, given[threadIdx.x]);
  if (threadIdx.x >= lanes) return;
  read[threadIdx.x] =
      detail::bit_cast<std::uint64_t>(sizeof(T) == 2 ? __builtin_amdgcn_ds_read_tr16_b64_v4i16(own)
                                                     : __builtin_amdgcn_ds_read_tr8_b64_v2i32(own));
}

template <class T>
void check_transposing_read() {
  const Order expected = layout_of(detail::concat("ds_read_tr_b", 8 * sizeof(T)), "D");
  // Indices do not fit a byte, so they are taken modulo a prime.
  std::vector<T> indices(expected.size());
  for (std::size_t i = 0; i < indices.size(); ++i) indices[i] = i % 251;
  const DeviceBuffer<T> given(indices);
  DeviceBuffer<T> read(indices.size());
  const auto run = [&](unsigned lanes) {
    return launch(read_transposed<T>, 1, 64, reinterpret_cast<const std::uint64_t*>(given.data()),
                  reinterpret_cast<std::uint64_t*>(read.data()), lanes);
  };
  if (this_arch != Arch::gfx950) {
    EXPECT_THAT(run(64), testing::HasSubstr("missing instruction"));
    return;
  }
  ASSERT_EQ(run(64), "");
  for (std::size_t i = 0; i < indices.size(); ++i) indices[i] = expected[i] % 251;
  EXPECT_EQ(read.to_host(), indices);
  EXPECT_THAT(run(48), testing::HasSubstr("divergent transposing read"));
}

TEST_F(Simulator, TransposingReadsFollowTheTables) {
  check_transposing_read<std::uint16_t>();
  check_transposing_read<std::uint8_t>();
}

}  // namespace
}  // namespace wavetile::test
