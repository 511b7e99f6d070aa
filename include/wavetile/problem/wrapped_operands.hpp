// A gathered A and a gated B, as kernels see them. Each is made of strided operands.
#pragma once

#include <wavetile/problem/operand.hpp>
#include <wavetile/problem/wrapped.hpp>

namespace wavetile::detail {

/// Row r is row `index.at(r)` of the matrix, which is then called its line.
template <class MatrixType>
struct Indexed : MatrixType {
  using Matrix = MatrixType;
  /// Neighbouring rows no longer lie in one square block.
  static constexpr Scaling scaling = has_squares(Matrix::scaling)
                                         ? with_shape(Matrix::scaling, Scaling::row_blocks)
                                         : Matrix::scaling;
  static constexpr OperandTraits traits{Matrix::traits.type, Matrix::major, scaling, false, true};

  RowIndex index;

  [[nodiscard]] WAVETILE_HOST_DEVICE Indexed from(Index batch, Index k) const {
    return {Matrix::from(batch, k), index};
  }
};

template <class Operand>
inline constexpr bool is_indexed = Operand::traits.is_indexed;

/// How the two branches of a gated operand make a tile. Its first half comes from the gate's matrix
/// and its second from up's, except where they are interleaved in a way that no stride can part.
/// Both are then the whole matrix, the tile is contiguous, and the epilogue pairs neighbours.
struct Branching {
  /// The row of up's matrix that goes with the gate's first.
  Index up_first = 0;
  bool pairs_neighbours = false;

  /// The row of a branch's matrix that goes with a row of results.
  [[nodiscard]] WAVETILE_HOST_DEVICE Index row_of(int branch, Index result) const {
    return pairs_neighbours ? 2 * result + branch : result + branch * up_first;
  }

  /// Where a branch's half of a tile of `count` results begins.
  [[nodiscard]] WAVETILE_HOST_DEVICE Index first_row(int branch, Index result, int count) const {
    return pairs_neighbours ? 2 * result + branch * count : result + branch * up_first;
  }

  /// The rows of a branch's matrix, for so many results.
  [[nodiscard]] WAVETILE_HOST_DEVICE Index extent(int branch, Index results) const {
    return pairs_neighbours ? 2 * results : results + branch * up_first;
  }
};

constexpr bool may_pair_neighbours(const OperandTraits& operand) {
  return operand.branches > 1 && (operand.major == Major::mn || has_squares(operand.scaling));
}

template <class MatrixType>
struct Gated : Branching {
  using Matrix = MatrixType;
  using Source = Matrix;
  using Element = typename Matrix::Element;
  static constexpr Major major = Matrix::major;
  static constexpr Scaling scaling = Matrix::scaling;
  static constexpr OperandTraits traits{Matrix::traits.type,        major, scaling, false, false, 2,
                                        Matrix::traits.is_prepacked};

  Matrix gate;
  Matrix up;

  static Gated of_halves(const Matrix& both, Index n) {
    // A square block may hold rows of both.
    if (has_squares(scaling)) return {{n}, both, both};
    return {{}, both, from_row(both, n)};
  }

  static Gated of_interleaved(const Matrix& both) {
    if (may_pair_neighbours(traits)) return {{0, true}, both, both};
    Gated parted{{}, both, from_row(both, 1)};
    parted.gate.ld = parted.up.ld = 2 * both.ld;
    parted.gate.scales.row_stride = parted.up.scales.row_stride = 2 * both.scales.row_stride;
    if constexpr (has_zeros(scaling))
      parted.gate.zeros.row_stride = parted.up.zeros.row_stride = 2 * both.zeros.row_stride;
    return parted;
  }

 private:
  static Matrix from_row(Matrix matrix, Index row) {
    if (matrix.data != nullptr)
      matrix.data = element_address(matrix.data, major == Major::k ? row * matrix.ld : row);
    if (const void*& scales = matrix.scales.data; scales != nullptr)
      scales = static_cast<const ScaleOf<scaling>*>(scales) + row * matrix.scales.row_stride;
    if constexpr (has_zeros(scaling)) matrix.zeros.first += row * matrix.zeros.row_stride;
    return matrix;
  }
};

template <class Operand>
inline constexpr int branches_of = Operand::traits.branches;

/// Lets code treat any operand as a list of branches.
template <class Operand>
WAVETILE_HOST_DEVICE constexpr const auto& branch_of(const Operand& operand,
                                                     [[maybe_unused]] int branch) {
  if constexpr (branches_of<Operand> > 1) {
    return branch == 0 ? operand.gate : operand.up;
  } else {
    return operand;
  }
}

template <class Operand>
using BranchOf = std::remove_cvref_t<decltype(branch_of(std::declval<Operand>(), 0))>;

/// An operand without its branches or its index.
template <class Operand>
using MatrixOf = std::conditional_t<is_gathered<Operand>, Operand, typename Operand::Source>;

template <class Operand>
WAVETILE_HOST_DEVICE constexpr Branching branching_of([[maybe_unused]] const Operand& operand) {
  if constexpr (branches_of<Operand> > 1) return operand;
  return {};
}

/// The rows that one branch of an operand has in memory, for so many `results`.
template <class Operand>
constexpr Index stored_rows(const Operand& operand, int branch, Index results) {
  if constexpr (is_indexed<Operand>) return operand.index.rows;
  return branching_of(operand).extent(branch, results);
}

template <class View>
inline constexpr ElementType operand_type =
    element_type_of<typename ValuesOf<Unwrapped<View>>::Element>;

/// The caller's A, as rows by K, beside a B of type `Other`.
template <ElementType Other, class View>
constexpr auto left_operand_of(const View& a) {
  const auto matrix = operand_of<Other>(as_scaled(unwrapped(a)));
  if constexpr (is_gathered_view<View>) {
    return Indexed<std::remove_const_t<decltype(matrix)>>{matrix, index_of(a)};
  } else {
    return matrix;
  }
}

/// Likewise its B.
template <ElementType Other, class View>
constexpr auto right_operand_of(const View& b) {
  const auto matrix = operand_of<Other>(wavetile::transposed(as_scaled(unwrapped(b))));
  if constexpr (is_gated_view<View>) {
    using Both = Gated<std::remove_const_t<decltype(matrix)>>;
    if (b.are_apart) return Both{{}, matrix, right_operand_of<Other>(b.up)};
    return b.arrangement == Gate::halves ? Both::of_halves(matrix, columns_of(b))
                                         : Both::of_interleaved(matrix);
  } else {
    return matrix;
  }
}

}  // namespace wavetile::detail
