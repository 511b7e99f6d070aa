// The two ways from a lane's sums to `Output`. Both loop over the wave's rows of blocks at run
// time, so that the functor is compiled a few times, and not once for each sum.
#pragma once

#include <type_traits>
#include <wavetile/gfx9/epilogue/direct.hpp>
#include <wavetile/gfx9/epilogue/shuffle.hpp>

namespace wavetile::detail::gfx9 {

template <class C>
using EpilogueOf = std::conditional_t<C::policy.epilogue == Epilogue::direct, DirectEpilogue<C>,
                                      ShuffleEpilogue<C>>;

}  // namespace wavetile::detail::gfx9
