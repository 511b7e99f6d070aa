// Where a work's K steps of one operand lie, and what TMA moves of each.
#pragma once

#include <cstdint>
#include <wavetile/sm90/source/copy.hpp>
#include <wavetile/sm90/warp/config.hpp>
#include <wavetile/tile_order/work.hpp>

namespace wavetile::detail::sm90 {

template <bool IsB, class C>
struct OperandSteps {
  using Operand = OperandOf<C, IsB>;
  using T = typename Operand::Element;
  static constexpr bool is_k_major = Operand::major == Major::k;

  Corner first;
  Box box;

  WAVETILE_DEVICE OperandSteps(const EdgedMatrix& matrix, const Work& work, int width)
      : first(matrix.corner(work.batch, IsB ? work.column : work.row, units_in<T>(work.depth.begin),
                            is_k_major)),
        box(operand_box<TileOf<C, IsB>, Operand::major>(matrix, first,
                                                        units_in<T>(IsB ? width : C::tile_m))) {}

  WAVETILE_DEVICE static Corner after(Corner corner, std::uint32_t steps) {
    (is_k_major ? corner.element : corner.line) += steps * units_in<T>(C::tile_k);
    return corner;
  }
};

}  // namespace wavetile::detail::sm90
