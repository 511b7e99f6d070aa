// The matrix instructions. These lane layouts are the simulator's own: the kernels share none of
// this code, and the tests compare it with AMD's tables.
#include "mfma.hpp"

#include <array>
#include <cmath>
#include <cstring>

namespace wavetile::sim::detail {
namespace {

constexpr int max_k = 32;

template <int Width>
using Row = std::array<float, Width>;

/// An operand as [k][its row of A, or column of B].
template <int Width>
using Operand = std::array<Row<Width>, max_k>;

float flushed(float value, float smallest_normal) {
  return std::fabs(value) < smallest_normal ? 0.0F : value;
}

/// Lane l holds index l % Width, and the (l / Width)-th equal share of K.
template <int Width, class T>
void gather(Operand<Width>& operand, int k, float smallest_normal,
            std::span<const MatrixOperands, wave_size> lanes, const void* MatrixOperands::* which) {
  const int share = k * Width / wave_size;
  for (int lane = 0; lane < wave_size; ++lane) {
    const auto* registers = static_cast<const std::byte*>(lanes[lane].*which);
    for (int element = 0; element < share; ++element) {
      T value;
      std::memcpy(&value, registers + element * sizeof(T), sizeof(T));
      operand[lane / Width * share + element][lane % Width] = flushed(value, smallest_normal);
    }
  }
}

/// Lane l holds column l % Width of the result. Its rows come in fours, dealt to lane groups in
/// turn.
template <int Width, class T>
void multiply_block(int k, bool flushes, std::span<const MatrixOperands, wave_size> lanes) {
  constexpr int groups = wave_size / Width;
  const float smallest_sum = flushes ? 0x1p-126F : 0;
  const float smallest_input = flushes && std::is_same_v<T, fp16> ? 0x1p-14F : smallest_sum;
  Operand<Width> a;
  Operand<Width> b;
  gather<Width, T>(a, k, smallest_input, lanes, &MatrixOperands::a);
  gather<Width, T>(b, k, smallest_input, lanes, &MatrixOperands::b);

  for (int row = 0; row < Width; ++row) {
    Row<Width> products{};
    for (int depth = 0; depth < k; ++depth) {
      for (int column = 0; column < Width; ++column)
        products[column] += a[depth][row] * b[depth][column];
    }
    const int group = row / 4 % groups;
    const int element = row / (4 * groups) * 4 + row % 4;
    for (int column = 0; column < Width; ++column) {
      float& sum = lanes[group * Width + column].sums[element];
      sum = flushed(sum + products[column], smallest_sum);
    }
  }
}

}  // namespace

void execute(const MatrixInstruction& instruction, Arch arch,
             std::span<const MatrixOperands, wave_size> lanes) {
  const bool flushes = arch == Arch::gfx90a && instruction.input != ElementType::fp32;
  wavetile::detail::visit_type(instruction.input, [&]<class T>(T) {
    if (instruction.width == 16) {
      multiply_block<16, T>(instruction.k, flushes, lanes);
    } else {
      multiply_block<32, T>(instruction.k, flushes, lanes);
    }
  });
}

}  // namespace wavetile::sim::detail
