// Runs each matrix instruction on operands that are dealt to the lanes by independent tables.
#include <fstream>
#include <iterator>
#include <random>
#include <sstream>

#include "harness.hpp"

namespace wavetile::test {
namespace {

/// For each lane and element in turn, the row-major index of what it holds.
std::vector<int> layout_of(const std::string& shape, const char* matrix) {
  std::ifstream file(WAVETILE_TEST_DATA "/mfma_layouts.txt");
  const std::string key = shape + " " + matrix;
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(key)) continue;
    std::istringstream numbers(line.substr(key.size()));
    return {std::istream_iterator<int>(numbers), {}};
  }
  throw std::runtime_error("no layout for " + key);
}

template <class T>
DeviceBuffer<T> dealt(const std::vector<float>& matrix, const std::vector<int>& layout) {
  std::vector<T> registers(layout.size());
  for (std::size_t i = 0; i < layout.size(); ++i) registers[i] = T(matrix.at(layout[i]));
  return DeviceBuffer<T>(registers);
}

template <class Builtin, class Operand, class Sums>
__global__ void multiply_once(const Builtin* builtin, const Operand* a, const Operand* b,
                              Sums* sums) {
  sums[threadIdx.x] = (*builtin)(a[threadIdx.x], b[threadIdx.x], sums[threadIdx.x], 0, 0, 0);
}

template <class T, int Width, int K, class Builtin>
void check(const Builtin& builtin, bool exists) {
  const std::string shape = detail::concat(Width, "x", Width, "x", K, "_b", 8 * sizeof(T));
  SCOPED_TRACE(builtin.instruction.name);
  std::mt19937 generator(K);
  const auto random_matrix = [&](int count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(generator() % 201) - 100;
    return values;
  };
  const auto a = random_matrix(Width * K);
  const auto b = random_matrix(K * Width);
  auto d = random_matrix(Width * Width);
  const auto a_registers = dealt<T>(a, layout_of(shape, "A"));
  const auto b_registers = dealt<T>(b, layout_of(shape, "B"));
  auto sums = dealt<float>(d, layout_of(shape, "D"));
  for (int i = 0; i < Width * Width; ++i) {
    for (int k = 0; k < K; ++k) d[i] += a[i / Width * K + k] * b[k * Width + i % Width];
  }

  using Operand = Vec<T, Width * K / 64>;
  using Sums = Vec<float, Width * Width / 64>;
  const std::string fault = launch(multiply_once<Builtin, Operand, Sums>, 1, 64, &builtin,
                                   reinterpret_cast<const Operand*>(a_registers.data()),
                                   reinterpret_cast<const Operand*>(b_registers.data()),
                                   reinterpret_cast<Sums*>(sums.data()));
  if (exists) {
    EXPECT_EQ(fault, "");
    EXPECT_EQ(sums.to_host(), dealt<float>(d, layout_of(shape, "D")).to_host());
  } else {
    EXPECT_THAT(fault, testing::HasSubstr("missing instruction"));
  }
}

TEST_F(Simulator, MatrixInstructionsFollowTheTablesOnTheTargetsThatHaveThem) {
  const bool has_mfma = this_arch != Arch::gfx906;
  const bool has_old_bf16 = this_arch == Arch::gfx908 || this_arch == Arch::gfx90a;
  const bool has_new_bf16 = has_mfma && this_arch != Arch::gfx908;
  const bool has_deep = this_arch == Arch::gfx950;
  check<float, 16, 4>(__builtin_amdgcn_mfma_f32_16x16x4f32, has_mfma);
  check<float, 32, 2>(__builtin_amdgcn_mfma_f32_32x32x2f32, has_mfma);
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

}  // namespace
}  // namespace wavetile::test
