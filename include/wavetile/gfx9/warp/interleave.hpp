// Work that can run in the shadow of multiplies takes a function `interleave`, and calls it after
// each of its small operations. The scheduler then issues the multiplies that are due.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/gfx9/target/primitives.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail::gfx9 {

/// What a call of `interleave` follows. Loads of elements may count for more than other work.
enum class After : std::uint8_t { other_work, load };

/// For work that has no multiplies beside it.
struct NoInterleave {
  WAVETILE_DEVICE void operator()(After /*part*/ = After::other_work) const {}
};

/// Calls it after arithmetic, which clang would otherwise put off until `word` is used.
template <class Interleave>
WAVETILE_DEVICE void interleave_after([[maybe_unused]] std::uint32_t word,
                                      const Interleave& interleave) {
  if constexpr (!std::is_same_v<Interleave, NoInterleave>) compute_by_now(word);
  interleave();
}

}  // namespace wavetile::detail::gfx9
