// The loop over K, as a part of a Kernel.
#pragma once

#include <type_traits>
#include <wavetile/problem/policy.hpp>
#include <wavetile/utility.hpp>

namespace wavetile {
namespace detail {

/// Stands for what a back end passes to a main loop, where only the signature is checked.
struct AnyTile {
  struct Sums {};
};

/// A function of both sides, since HIP hides device-only members from host code.
template <class Loop>
WAVETILE_HOST_DEVICE constexpr bool multiplies_tiles() {
  return requires(const AnyTile& tile, AnyTile::Sums& sums) { Loop::multiply(tile, sums); };
}

constexpr Policy as_policy(const Policy& policy) { return policy; }
constexpr Policy as_policy(Math math) { return {.math = math}; }

}  // namespace detail

namespace concepts {

/// Two sources in, sums out. `policy` gives the shapes, and `stages` the buffers of one K step that
/// it needs in LDS. `multiply(tile, sums)`, a static device function, adds one tile's product.
template <class Loop>
concept MainLoop = std::is_same_v<decltype(Loop::policy), const Policy> && (Loop::stages > 0) &&
                   detail::multiplies_tiles<Loop>();

}  // namespace concepts

/// The built-in main loops. `How` is a Policy, or a Math with which the library picks the policy.
template <auto How = Math::precise>
struct Pipelined {
  static constexpr Policy policy = detail::as_policy(How);
  /// At least. The policy's pipeline may take more.
  static constexpr int stages = 1;

  template <class Tile>
  WAVETILE_DEVICE static void multiply(const Tile& tile, typename Tile::Sums& sums) {
    tile.run_pipeline(sums);
  }
};

}  // namespace wavetile
