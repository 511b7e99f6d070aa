// Where a work's K steps of one branch of an operand lie, and what TMA moves of each.
#pragma once

#include <cstdint>
#include <wavetile/sm90/pipeline/parameters.hpp>
#include <wavetile/sm90/source/copy.hpp>

namespace wavetile::detail::sm90 {

template <bool IsB, class C>
using LoadedOf = LoadedAs<OperandOf<C, IsB>>;

template <bool IsB, class C>
struct OperandSteps {
  using Operand = OperandOf<C, IsB>;
  using T = typename Operand::Element;
  static constexpr int branches = branches_of<Operand>;
  static constexpr bool is_k_major = Operand::major == Major::k;
  using Tile = BranchTile<TileOf<C, IsB>, Operand::major, branches>;

  Corner first;
  Box box;

  OperandSteps() = default;

  WAVETILE_DEVICE OperandSteps(const LoadedOf<IsB, C>& operand, int branch, const Work& work,
                               int width) {
    const EdgedMatrix& matrix = operand.matrices[branch];
    first = matrix.corner(work.batch, first_row(operand, branch, work),
                          units_in<T>(work.depth.begin), is_k_major);
    box = operand_box<Tile, Operand::major>(matrix, first, units_in<T>(IsB ? width : C::result_m));
    if (C::ends_inside_k && matrix.has_map()) first = matrix.in_ragged_map(first, work.depth.end);
  }

  WAVETILE_DEVICE static Index first_row(const LoadedOf<IsB, C>& operand, int branch,
                                         const Work& work) {
    const Index row = IsB ? work.column : work.row;
    return branches == 1
               ? row
               : operand.branching.first_row(branch, row, IsB ? C::result_n : C::result_m);
  }

  /// `plane` is for the terms of floats.
  [[nodiscard]] WAVETILE_DEVICE Corner at(std::uint32_t step, std::uint32_t plane = 0) const {
    Corner corner{first.line, first.element, first.matrix + plane};
    (is_k_major ? corner.element : corner.line) += Index{step} * units_in<T>(C::tile_k);
    return corner;
  }

  /// The branch's part of a stage's tile.
  WAVETILE_DEVICE static Tile& part_of(TileOf<C, IsB>& tile, int branch) {
    constexpr int offset = is_k_major ? Tile::panel_bytes : Tile::bytes;
    return *reinterpret_cast<Tile*>(tile.storage + branch * offset);
  }
};

}  // namespace wavetile::detail::sm90
