// The matrix instructions. These lane layouts are the simulator's own: the kernels share none of
// this code, and the tests compare it with AMD's tables.
#include "mfma.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

namespace wavetile::sim::detail {
namespace {

using Lanes = std::span<const MatrixOperands, wave_size>;
using Which = MatrixInput MatrixOperands::*;

constexpr int max_k = 128;
constexpr int scale_block = 32;

template <int Width>
using Row = std::array<float, Width>;

/// An operand as [k][its row of A, or column of B].
template <int Width>
using Operand = std::array<Row<Width>, max_k>;

float flushed(float value, float smallest_normal) {
  return std::fabs(value) < smallest_normal ? 0.0F : value;
}

template <class T>
float value_at(const void* registers, int element) {
  const auto* bytes = static_cast<const std::uint8_t*>(registers);
  if constexpr (sizeof(T) > 1) {
    T value;
    std::memcpy(&value, bytes + element * sizeof(T), sizeof(T));
    return static_cast<float>(value);
  } else {
    static const auto values = [] {
      std::array<float, 256> table{};
      for (int code = 0; code < 256; ++code)
        table[code] = static_cast<float>(wavetile::detail::from_code<T>(code));
      return table;
    }();
    const int first = element * wavetile::detail::bits_of<T>;
    const int last = first + wavetile::detail::bits_of<T> - 1;
    return values[(bytes[first / 8] | bytes[last / 8] << 8) >> first % 8 & 0xff];
  }
}

/// Lane l holds index l % Width, and the (l / Width)-th equal share of K. But a share of 32 bytes
/// is two of 16, one from each half of K.
template <int Width>
void gather(Operand<Width>& operand, int k, bool flushes, Lanes lanes, Which which) {
  const ElementType type = (lanes[0].*which).type;
  const float smallest = !flushes ? 0 : type == ElementType::fp16 ? 0x1p-14F : 0x1p-126F;
  const int share = k * Width / wave_size;
  const int run = share == 32 && bit_width(type) == 8 ? 16 : share;
  wavetile::detail::visit_type(type, [&]<class T>(T) {
    for (int lane = 0; lane < wave_size; ++lane) {
      for (int first = 0; first < share; first += run) {
        Row<Width>* depths = &operand[first / run * k / 2 + lane / Width * run];
        for (int i = 0; i < run; ++i) {
          depths[i][lane % Width] =
              flushed(value_at<T>((lanes[lane].*which).registers, first + i), smallest);
        }
      }
    }
  });
}

template <int Width>
void truncate_to_xf32(Operand<Width>& operand, int k) {
  for (Row<Width>& row : std::span(operand).first(k)) {
    for (float& value : row)
      value = std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) & 0xffffe000);
  }
}

/// The scale of block j of index i comes from lane Width j + i. Only the instructions of 32
/// elements a lane have more than one block, or scales other than 1.
template <int Width>
double scale_of(Lanes lanes, Which which, int block, int index) {
  return static_cast<float>(e8m0::from_bits((lanes[block * Width + index].*which).scale));
}

/// Lane l holds column l % Width of the result. Its rows come in fours, dealt to lane groups in
/// turn.
template <int Width>
void multiply_block(const MatrixInstruction& instruction, bool flushes, Lanes lanes) {
  const int k = instruction.k;
  constexpr int groups = wave_size / Width;
  const bool has_scales = k == groups * scale_block;
  Operand<Width> a;
  Operand<Width> b;
  gather<Width>(a, k, flushes, lanes, &MatrixOperands::a);
  gather<Width>(b, k, flushes, lanes, &MatrixOperands::b);
  if (instruction.is_xf32) {
    truncate_to_xf32<Width>(a, k);
    truncate_to_xf32<Width>(b, k);
  }

  for (int first = 0; first < k; first += scale_block) {
    const int block = first / scale_block;
    for (int row = 0; row < Width; ++row) {
      Row<Width> products{};
      for (int depth = first; depth < std::min(first + scale_block, k); ++depth) {
        for (int column = 0; column < Width; ++column)
          products[column] += a[depth][row] * b[depth][column];
      }
      for (int column = 0; has_scales && column < Width; ++column) {
        products[column] = static_cast<float>(
            scale_of<Width>(lanes, &MatrixOperands::a, block, row) *
            scale_of<Width>(lanes, &MatrixOperands::b, block, column) * products[column]);
      }
      const int group = row / 4 % groups;
      const int element = row / (4 * groups) * 4 + row % 4;
      for (int column = 0; column < Width; ++column) {
        void* const sums = lanes[group * Width + column].sums;
        // Floats hold 32 products of int8 exactly. The integer sums wrap round.
        if (lanes[0].a.type == ElementType::int8) {
          static_cast<std::uint32_t*>(sums)[element] += static_cast<std::int32_t>(products[column]);
        } else {
          float& sum = static_cast<float*>(sums)[element];
          sum = flushed(sum + products[column], flushes ? 0x1p-126F : 0);
        }
      }
    }
  }
}

/// Its operands lie as those of the others, but the rows of its result are dealt one at a time.
void multiply_doubles(Lanes lanes) {
  constexpr int width = 16;
  constexpr int groups = wave_size / width;
  const auto operand = [&](Which which, int index, int k) {
    double value = 0;
    std::memcpy(&value, (lanes[k * width + index].*which).registers, sizeof value);
    return value;
  };
  for (int row = 0; row < width; ++row) {
    for (int column = 0; column < width; ++column) {
      double& sum = static_cast<double*>(lanes[row % groups * width + column].sums)[row / groups];
      for (int k = 0; k < groups; ++k) {
        sum = std::fma(operand(&MatrixOperands::a, row, k), operand(&MatrixOperands::b, column, k),
                       sum);
      }
    }
  }
}

}  // namespace

void execute(const MatrixInstruction& instruction, Arch arch, Lanes lanes) {
  const bool flushes = arch == Arch::gfx90a && lanes[0].a.type != ElementType::fp32;
  if (lanes[0].a.type == ElementType::fp64) {
    multiply_doubles(lanes);
  } else if (instruction.width == 16) {
    multiply_block<16>(instruction, flushes, lanes);
  } else {
    multiply_block<32>(instruction, flushes, lanes);
  }
}

}  // namespace wavetile::sim::detail
