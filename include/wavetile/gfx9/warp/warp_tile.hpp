// How a wave multiplies. A K step is cut into slices; `read` brings one slice of the wave's
// operands from LDS into registers, and each `multiply` adds a part of its product to the sums.
#pragma once

#include <type_traits>
#include <wavetile/gfx9/warp/matrix_tile.hpp>
#include <wavetile/gfx9/warp/vector_tile.hpp>

namespace wavetile::detail::gfx9 {

template <class C>
using WarpTile = std::conditional_t<C::chip.has_matrix_unit, MatrixWarpTile<C>, VectorWarpTile<C>>;

}  // namespace wavetile::detail::gfx9
