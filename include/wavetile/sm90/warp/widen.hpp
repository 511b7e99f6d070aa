// Widens weights of 8 bits or fewer on their way from shared memory to wgmma's registers.
#pragma once

#include <cstdint>
#include <wavetile/numeric/packed.hpp>
#include <wavetile/sm90/warp/config.hpp>
#include <wavetile/sm90/warp/fragment.hpp>
#include <wavetile/sm90/warp/wgmma.hpp>

namespace wavetile::detail::sm90 {

/// As `__byte_perm`, but an index from 8 up gives the sign of a byte, eight times.
WAVETILE_DEVICE std::uint32_t permute(std::uint32_t low, std::uint32_t high,
                                      std::uint32_t indices) {
  asm("prmt.b32 %0, %1, %2, %0;" : "+r"(indices) : "r"(low), "r"(high));
  return indices;
}

/// The lane's four pairs among 32 prepacked codes of one row.
template <class Tile>
WAVETILE_DEVICE std::uint32_t lane_word(const Tile& tile, int row, int row_step, int k) {
  return tile.template at<std::uint32_t>(row, 2 * lane_column(), row_step, k / 32 * chunk_bytes);
}

/// The lane's two pairs among 16 codes of one row: those at `lane_column()`, and 8 further on.
template <class Operand, class Tile>
WAVETILE_DEVICE Array<std::uint32_t, 2> lane_pairs(const Tile& tile, int row, int row_step, int k) {
  constexpr int bits = bits_of<typename Operand::Element>;
  Array<std::uint32_t, 2> pairs;
  if constexpr (is_prepacked<Operand>) {
    WAVETILE_UNROLL
    for (int half = 0; half < 2; ++half)
      pairs[half] = __byte_perm(lane_word(tile, row, row_step, k), 0, 0x4440 + k % 32 / 8 + half);
  } else if constexpr (Operand::major == Major::k && bits != 6) {
    using Codes = std::conditional_t<bits == 8, std::uint16_t, std::uint8_t>;
    WAVETILE_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int byte = (k + 8 * half) * bits / 8;
      const Codes* chunk = &tile.template at<Codes>(row, lane_column() * bits / 8, row_step,
                                                    byte - byte % chunk_bytes);
      pairs[half] = chunk[byte % chunk_bytes / bytes_of<Codes>];
    }
  } else if constexpr (Operand::major == Major::k) {
    // The four lanes of a row read the same words, which costs no more than one lane's share.
    Array<std::uint32_t, bits / 2> words;
    WAVETILE_UNROLL
    for (int i = 0; i < bits / 2; ++i) {
      words[i] = tile.template at<std::uint32_t>(row, 0, row_step, k * bits / 8 + 4 * i);
    }
    WAVETILE_UNROLL
    for (int half = 0; half < 2; ++half) {
      const std::uint64_t eight = bits_at(words, half * 8 * bits, 32) |
                                  std::uint64_t{bits_at(words, half * 8 * bits + 32, 8 * bits - 32)}
                                      << 32;
      pairs[half] = static_cast<std::uint32_t>(eight >> (lane_column() * bits)) % (1U << 2 * bits);
    }
  } else {
    WAVETILE_UNROLL
    for (int half = 0; half < 2; ++half) {
      pairs[half] = code_of(tile.at(lane_column(), row, k + 8 * half, row_step)) |
                    code_of(tile.at(lane_column(), row, k + 8 * half + 1, row_step)) << 8;
    }
  }
  return pairs;
}

/// The same for codes of 4 bits, with each at the foot of its half. Unless they are `Clean`, the
/// bits above it may be anything.
template <class Operand, bool Clean, class Tile>
WAVETILE_DEVICE Array<std::uint32_t, 2> spread_pairs(const Tile& tile, int row, int row_step,
                                                     int k) {
  Array<std::uint32_t, 2> pairs;
  WAVETILE_UNROLL
  for (int half = 0; half < 2; ++half) {
    if constexpr (is_prepacked<Operand>) {
      const std::uint32_t word = lane_word(tile, row, row_step, k);
      constexpr std::uint32_t mask = Clean ? 0x0f0f0f0f : ~0U;
      // The sign of a masked byte is 0.
      pairs[half] = permute(word & mask, word >> 4 & mask, 0x8480 + 0x0101 * (k % 32 / 8 + half));
    } else {
      pairs[half] =
          lane_pairs<Operand>(tile, row, row_step, k)[half] * 0x1001 & (Clean ? 0x000f000f : ~0U);
    }
  }
  return pairs;
}

WAVETILE_DEVICE std::uint32_t multiply_bf16s(std::uint32_t a, std::uint32_t b) {
  asm("mul.rn.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

/// x y + z for the two fp16 or bf16 in each word.
template <class Wide>
WAVETILE_DEVICE std::uint32_t multiply_add(std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  if constexpr (std::is_same_v<Wide, fp16>) return multiply_add_halves(x, y, z);
  asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(y), "r"(z));
  return x;
}

template <class Wide>
WAVETILE_DEVICE std::uint32_t multiply_pairs(std::uint32_t x, std::uint32_t y) {
  return std::is_same_v<Wide, fp16> ? multiply_halves(x, y) : multiply_bf16s(x, y);
}

/// As two fp16 or bf16, if that is exact.
template <class Wide, class T>
WAVETILE_DEVICE std::uint32_t twice(T value) {
  if constexpr (std::is_same_v<T, Wide>) return __byte_perm(code_of(value), 0, 0x1010);
  return narrow_pair<Wide>(static_cast<float>(value), static_cast<float>(value));
}

/// A nibble is masked into the fraction of a constant whose last bit is 1.
template <class Wide>
inline constexpr float nibble_offset = std::is_same_v<Wide, fp16> ? 1024 : 128;

template <class From, class Wide>
WAVETILE_DEVICE std::uint32_t offset_nibbles(std::uint32_t spread) {
  constexpr std::uint32_t constant =
      (std::is_same_v<Wide, fp16> ? 0x6400 : 0x4300) + (std::is_same_v<From, int4> ? 8 : 0);
  std::uint32_t pair = 0;  // NOLINT(misc-const-correctness): the assembly sets it
  asm("lop3.b32 %0, %1, 0x000f000f, %2, 0x6a;"
      : "=r"(pair)
      : "r"(spread), "n"(constant * 0x00010001));
  return pair;
}

/// Two MX scales, which stand where a bf16 has its exponent, times 2^Exponent.
template <int Exponent>
WAVETILE_DEVICE std::uint32_t bf16s_of(std::uint32_t exponents) {
  // The least scale is a subnormal. A NaN or an overflow becomes an infinity, whose sums are
  // computed again.
  return multiply_bf16s(__vmaxu2(exponents, 0x00400040), (127 + Exponent) * 0x00800080U);
}

/// One of the four in a word, twice. Neighbours share their conversion.
template <int Exponent>
WAVETILE_DEVICE std::uint32_t bf16s_of(std::uint32_t scales, int index) {
  const std::uint32_t codes = __byte_perm(scales, 0, index < 2 ? 0x4140 : 0x4342);
  return __byte_perm(bf16s_of<Exponent>(codes << 7), 0, index % 2 == 0 ? 0x1010 : 0x3232);
}

/// Each code goes both to the sign and to the foot of the exponent. Then only the bias is left to
/// correct, subnormals included.
WAVETILE_DEVICE std::uint32_t bf16s_of_spread_fp4(std::uint32_t spread) {
  return multiply_bf16s(spread * 0x1040 & 0x81c081c0, (127 + 126) * 0x00800080);
}

/// As `widen_pair` with no scale, in fewer instructions.
template <class From, class To>
WAVETILE_DEVICE std::uint32_t widen_quickly(std::uint32_t codes) {
  if constexpr (std::is_same_v<To, fp16>) {
    return halves_of<From>(codes);
  } else if constexpr (std::is_same_v<From, e2m1>) {
    return bf16s_of_spread_fp4(codes * 0x1001 & 0x000f000f);
  } else {
    const Array<float, 2> values = floats_of<From>(codes);
    return __byte_perm(code_of(values[0]), code_of(values[1]), 0x7632);
  }
}

/// A warp's 16 x 32 of a stage of 4-bit integers, from (`row`, `k`), on their way to e4m3.
template <class Operand>
class NibbleRows {
  using From = typename Operand::Element;

 public:
  NibbleRows() = default;

  template <class Tile>
  WAVETILE_DEVICE NibbleRows(const Tile& tile, int row, int k) {
    WAVETILE_UNROLL
    for (int i = 0; i < 4; ++i) {
      if constexpr (is_prepacked<Operand>) {
        const auto words = tile.template at<Packed<std::uint32_t, 2>>(
            row + lane_row(), lane_id() % 2 * 8, i % 2 * 8, k / 2);
        fours_[i] = permute(words[0], words[1], 0x40 + 0x11 * (lane_id() / 2 % 2 + i / 2 * 2));
      } else {
        const auto* chunk =
            &tile.template at<std::uint16_t>(row + lane_row(), lane_column(), i % 2 * 8, k / 2);
        fours_[i] = chunk[i / 2 * 4];
      }
    }
  }

  /// Each is looked up in two tables of eight, of which the wrong one gives 0. The codes of the
  /// negative integers are even, and stand there halved.
  [[nodiscard]] WAVETILE_DEVICE RegistersOfA widened() const {
    RegistersOfA registers;
    WAVETILE_UNROLL
    for (int i = 0; i < 4; ++i) {
      const std::uint32_t upper = fours_[i] ^ 0x8888;
      registers[i] = look_up(0x44403800, 0x4e4c4a48, fours_[i]) +
                     (std::is_same_v<From, uint4> ? look_up(0x53525150, 0x57565554, upper)
                                                  : 2 * look_up(0x65666768, 0x5c606264, upper));
    }
    return registers;
  }

 private:
  WAVETILE_DEVICE static std::uint32_t look_up(std::uint32_t low, std::uint32_t high,
                                               std::uint32_t indices) {
    // That adds 0. ptxas would otherwise move the constant to a register before each use.
    return permute(low + threadIdx.z, high, indices);
  }

  Array<std::uint32_t, 4> fours_{};
};

struct NoPairTable {};

/// The widened pair for each byte of 4-bit weights. Each lane has its own copy, in its own bank.
template <class Narrow, class Wide>
class PairTable {
 public:
  /// Called by the whole block.
  WAVETILE_DEVICE void fill(int threads) {
    for (int i = static_cast<int>(threadIdx.x); i < 256 * fours; i += threads) {
      const std::uint32_t pair = widen_quickly<Narrow, Wide>(i / fours);
      copies_[i] = {{{pair, pair, pair, pair}}};
    }
  }

  /// As `lane_pairs`, but widened.
  template <class Operand, class Tile>
  [[nodiscard]] WAVETILE_DEVICE Array<std::uint32_t, 2> pairs_of(const Tile& tile, int row,
                                                                 int row_step, int k) const {
    const std::uint32_t own_copy = shared_address(this) + lane_id() * bytes_of<std::uint32_t>;
    Array<std::uint32_t, 2> pairs;
    WAVETILE_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int pair = k % 32 / 8 + half;
      const std::uint32_t word =
          is_prepacked<Operand>
              ? lane_word(tile, row, row_step, k)
              : Four(tile.template chunk_at<Four>(row, k / 32, row_step / 8))[pair];
      const int byte = is_prepacked<Operand> ? pair : lane_id() % 4;
      // One dot product picks the lane's byte and finds its entry.
      asm("ld.shared.u32 %0, [%1];"
          : "=r"(pairs[half])
          : "r"(__dp4a(word, pair_table_bytes / 256U << byte * 8, own_copy)));
    }
    return pairs;
  }

 private:
  using Four = Packed<std::uint32_t, 4>;
  static constexpr int fours = warp_size / 4;

  Array<Four, 256 * fours> copies_;
  static_assert(sizeof(copies_) == pair_table_bytes);
};

template <class C>
using PairTableOf =
    std::conditional_t<C::looks_up_pairs, PairTable<typename C::A::Element, typename C::B::Element>,
                       NoPairTable>;

/// A warp's 16 x 16 of a stage of A, from (`row`, `k`), as it has been read but not yet widened.
template <class C>
class NarrowRows {
  using A = typename C::A;
  using Narrow = typename A::Element;
  using Wide = typename C::B::Element;
  using Scale = ScaleOf<A::scaling>;
  static constexpr bool has_zeros = detail::has_zeros(A::scaling);
  static constexpr bool is_dequantized = C::use_of_a_scales == ScaleUse::dequantized;
  /// Whether pairs of 16 bits would round a weight twice.
  static constexpr bool takes_floats =
      !has_exact_differences(A::scaling) ||
      (is_dequantized && bits_of<Scale> == 16 && !std::is_same_v<Scale, Wide>);
  static constexpr bool masks_nibbles =
      !C::looks_up_pairs && !takes_floats &&
      (std::is_same_v<Narrow, int4> || std::is_same_v<Narrow, uint4>);
  static constexpr bool spreads_fp4 =
      !C::looks_up_pairs && std::is_same_v<Narrow, e2m1> && std::is_same_v<Wide, bf16>;

 public:
  NarrowRows() = default;

  WAVETILE_DEVICE NarrowRows(const typename C::TileA& tile,
                             [[maybe_unused]] const StageScales<C>& scales,
                             [[maybe_unused]] std::uint32_t slot, int row, int k,
                             [[maybe_unused]] const PairTableOf<C>& table = {}) {
    row += lane_row();
    WAVETILE_UNROLL
    for (int i = 0; i < 2; ++i) {
      if constexpr (C::looks_up_pairs) {
        pairs_[i] = table.template pairs_of<A>(tile, row, 8 * i, k);
      } else if constexpr (masks_nibbles || spreads_fp4) {
        pairs_[i] = spread_pairs<A, spreads_fp4>(tile, row, 8 * i, k);
      } else {
        pairs_[i] = lane_pairs<A>(tile, row, 8 * i, k);
      }
      if constexpr (is_dequantized) {
        scales_[i] = as_operand(scales.a[slot].at(row, 8 * i, k));
      } else if constexpr (C::folds_a_scales &&
                           (C::has_prepacked_scales || C::tile_k % (4 * mx_block) != 0)) {
        scales_[i] =
            bf16s_of<C::fold_exponent>(code_of(scales.a[slot].at(row, 8 * i, k)) * 0x00800080);
      } else if constexpr (C::folds_a_scales) {
        scales_[i] =
            bf16s_of<C::fold_exponent>(scales.a[slot].word_at(row, 8 * i, k), k / mx_block % 4);
      }
      // NOLINTNEXTLINE(misc-const-correctness): a group's own adds to it
      float zero = masks_nibbles ? nibble_offset<Wide> + (std::is_same_v<Narrow, int4> ? 8 : 0) : 0;
      if constexpr (has_zeros) zero += static_cast<float>(scales.zeros[slot].at(row, 8 * i, k));
      zeros_[i] = as_operand(-zero);
    }
  }

  /// Less any zeros, and with the scales folded in if they can be.
  [[nodiscard]] WAVETILE_DEVICE RegistersOfA widened() const {
    RegistersOfA registers;
    WAVETILE_UNROLL
    for (int i = 0; i < 4; ++i)
      registers[i] = widened(pairs_[i % 2][i / 2], scales_[i % 2], zeros_[i % 2]);
    return registers;
  }

 private:
  /// A float, or else two of the wide type.
  template <class T>
  WAVETILE_DEVICE static std::uint32_t as_operand(T value) {
    return takes_floats ? code_of(static_cast<float>(value)) : twice<Wide>(value);
  }

  WAVETILE_DEVICE static std::uint32_t widened(std::uint32_t pair, std::uint32_t scale,
                                               std::uint32_t minus_zero) {
    if constexpr (masks_nibbles) {
      pair = offset_nibbles<Narrow, Wide>(pair);
    } else if constexpr (spreads_fp4) {
      pair = bf16s_of_spread_fp4(pair);
    } else if constexpr (!C::looks_up_pairs) {
      pair = widen_quickly<Narrow, Wide>(pair);
    }
    if constexpr (takes_floats) {
      const auto weight = [&](int i) {
        const float element = from_code<Wide>(pair >> 16 * i);
        return (has_zeros ? element + from_code<float>(minus_zero) : element) *
               from_code<float>(scale);
      };
      return narrow_pair<Wide>(weight(0), weight(1));
    } else {
      constexpr std::uint32_t ones = std::is_same_v<Wide, fp16> ? 0x3c003c00 : 0x3f803f80;
      if (has_zeros || masks_nibbles) pair = multiply_add<Wide>(pair, ones, minus_zero);
      return C::folds_a_scales ? multiply_pairs<Wide>(pair, scale) : pair;
    }
  }

  /// For each of the lane's two rows.
  Array<Array<std::uint32_t, 2>, 2> pairs_{};
  Array<std::uint32_t, 2> scales_{};
  Array<std::uint32_t, 2> zeros_{};
};

}  // namespace wavetile::detail::sm90
