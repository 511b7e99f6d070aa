// How well a choice of kernel fills the matrix units. It counts work, and is no timing.
#pragma once

#include <wavetile/kernel_info.hpp>

#include "../../benchmark/harness/drawn_sizes.hpp"

namespace wavetile::test {

/// In bf16, for x w^T. Its tiles take the CUs in waves, and so do the shares of a split after them.
struct ChoiceForSize {
  bench::Size size;
  KernelInfo info = kernel_info(row_major<bf16>(nullptr, size.m, size.k),
                                col_major<bf16>(nullptr, size.k, size.n),
                                row_major<bf16>(nullptr, size.m, size.n));

  /// Of all that the CUs could multiply until the last workgroup ends.
  [[nodiscard]] double useful_share(Index compute_units) const {
    using detail::ceil_div;
    const Shape tile = info.policy.tile;
    const Index steps = ceil_div(size.k, tile.k);
    const Index whole = ceil_div(size.m, tile.m) * ceil_div(size.n, tile.n) - info.split_tiles;
    const Index shares = info.workgroups - whole;
    Index longest = ceil_div(whole, compute_units) * steps;
    if (shares > 0)
      longest += ceil_div(shares, compute_units) * ceil_div(info.split_tiles * steps, shares);
    const Index issued = compute_units * longest * tile.m * tile.n * tile.k;
    return size.flops() / 2 / static_cast<double>(issued);
  }

  /// By the data sheets' operations for each byte: 1307 / 5.3 on MI300X, and 2500 / 8 on MI355X.
  [[nodiscard]] bool is_compute_bound(detail::Arch arch) const {
    const auto bytes =
        static_cast<double>(2 * (size.m * size.k + size.k * size.n + size.m * size.n));
    return size.flops() / bytes >= (arch == detail::Arch::gfx950 ? 312 : 247);
  }
};

}  // namespace wavetile::test
