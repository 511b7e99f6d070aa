// What a gfx9 kernel is told at launch.
#pragma once

#include <cstdint>
#include <wavetile/tile_order/tile_order.hpp>

namespace wavetile::detail::gfx9 {

template <class Problem>
struct Parameters {
  Problem problem;
  Tiling tiling;
  PartialSums partial_sums;
  /// A grid that is too large for one launch takes several.
  std::uint32_t first_worker;
  /// The outputs and Ds that run along its rows all allow accesses wider than an element.
  bool is_output_aligned;
};

}  // namespace wavetile::detail::gfx9
