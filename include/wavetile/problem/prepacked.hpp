// A B that `prepack` has copied.
//
// On gfx9 its columns lie in bands of 16. A band holds the first vector of each of its columns,
// then the second of each, and so on, so that the lanes of a wave find the operands of a matrix
// instruction side by side.
//
// On Hopper the columns are plain, which TMA reads at full rate. But the 4 x 4 bytes of each vector
// of 4-bit elements are transposed, so that one word holds all that a lane gives to wgmma.
#pragma once

#include <wavetile/problem/problem.hpp>

namespace wavetile::detail {

inline constexpr int prepacked_band = WAVETILE_CUDA != 0 ? 1 : 16;

/// Whether a prepacked matrix of such elements is anything but column-major.
WAVETILE_HOST_DEVICE constexpr bool is_reordered(int bits) {
  return prepacked_band > 1 || bits == 4;
}

/// The elements of one vector. Those of fp6 take 12 bytes.
WAVETILE_HOST_DEVICE constexpr int prepacked_vector(int bits) {
  return bits == 6 ? 16 : 128 / bits;
}

/// Where unit `k` of a line lies, if each line is padded to `ld`.
template <class Number>
WAVETILE_HOST_DEVICE constexpr Number index_in_bands(Number line, Number k, Number ld,
                                                     Number vector) {
  constexpr Number band = prepacked_band;
  return line / band * band * ld + (k / vector * band + line % band) * vector + k % vector;
}

/// The same for elements of so many bits, on any back end.
WAVETILE_HOST_DEVICE constexpr Index prepacked_index(Index line, Index k, Index ld, int bits) {
  if (WAVETILE_CUDA != 0 && bits == 4) k = (k & ~30) | (k & 6) << 2 | (k & 24) >> 2;
  return index_in_bands<Index>(line, k, ld, prepacked_vector(bits));
}

/// The view has the right extents and scales, but is column-major only in name.
template <class View>
struct InBands {
  View in_bands;
};

template <class B>
inline constexpr bool is_prepacked_view = requires(B b) { b.in_bands; };

/// For all that needs no element of B.
template <class B>
constexpr const auto& as_stored(const B& b) {
  if constexpr (is_prepacked_view<B>) {
    return b.in_bands;
  } else {
    return b;
  }
}

template <class B>
using AsStored = std::remove_cvref_t<decltype(as_stored(std::declval<B>()))>;

/// As kernels see it.
template <class Matrix>
struct Banded : Matrix {
  using Source = Banded;
  static constexpr OperandTraits traits{
      .type = Matrix::traits.type, .scaling = Matrix::scaling, .is_prepacked = true};

  /// `k` begins a vector.
  [[nodiscard]] WAVETILE_HOST_DEVICE Banded from(Index batch, Index k) const {
    Banded part{Matrix::from(batch, k)};
    part.data = element_address(part.data, k * (prepacked_band - 1));
    return part;
  }
};

template <class Operand>
inline constexpr bool is_prepacked = Operand::traits.is_prepacked;

template <class Operand>
constexpr auto banded(const Operand& operand) {
  if constexpr (branches_of<Operand> > 1) {
    return Gated<Banded<typename Operand::Matrix>>{operand, {operand.gate}, {operand.up}};
  } else {
    return Banded<Operand>{operand};
  }
}

/// Tells a problem that the caller's B is prepacked, if it is.
template <bool IsPrepacked, Layout ELayout, class Problem>
constexpr auto with_bands(const Problem& problem) {
  constexpr OperandTraits b = ELayout == Layout::col_major ? Problem::traits.a : Problem::traits.b;
  if constexpr (!IsPrepacked || !is_reordered(bit_width(b.type))) {
    return problem;
  } else if constexpr (ELayout == Layout::col_major) {
    return with_operands(problem, banded(problem.a), problem.b);
  } else {
    return with_operands(problem, problem.a, banded(problem.b));
  }
}

}  // namespace wavetile::detail
