// The work of one block. Every role walks it through this one class, so none can disagree.
#pragma once

#include <cstdint>
#include <wavetile/core/group_order.hpp>
#include <wavetile/runtime/api.hpp>
#include <wavetile/sm90/sync.hpp>

namespace wavetile::detail::sm90 {

/// A cluster serves one of two ends, so at most one of the counts is above 1.
struct Grid {
  Extents extents;
  TileOrder order;
  GroupOrder groups;
  /// A pair is one worker, whose blocks take tiles that lie one above the other.
  int sharers_of_b;
  /// Blocks that split one tile along K, and add up their sums.
  int sharers_of_k;
};

struct Origin {
  Index row;
  Index column;
};

template <class C>
class Schedule {
  struct SizeMemory {
    template <class Integer>
    WAVETILE_DEVICE static Index load(const Integer* address) {
      return *address;
    }
  };

 public:
  WAVETILE_DEVICE explicit Schedule(const Grid& grid) : grid_(grid) {}

  /// The blocks that share their loads of B.
  [[nodiscard]] WAVETILE_DEVICE Cluster pair() const {
    return {grid_.sharers_of_b, static_cast<int>(blockIdx.x & (grid_.sharers_of_b - 1))};
  }

  [[nodiscard]] WAVETILE_DEVICE bool adds_in_cluster() const {
    return C::can_add_in_cluster && grid_.sharers_of_k > 1;
  }

  /// Before the first call of `body`, waits until global memory may be touched.
  template <class Body>
  WAVETILE_DEVICE void for_each_work(Body body) const {
    constexpr bool reads_sizes = C::Problem::group_axis != Axis::none;
    if (reads_sizes) runtime::wait_for_earlier_kernels();
    auto walk = walk_of<C::tile_m, C::tile_n, C::Problem::group_axis, SizeMemory>(
        grid_.order, grid_.groups, grid_.extents, blockIdx.x >> (pair().size - 1));
    for (Work work{}; walk.next(work);) {
      work.row = (work.row << (pair().size - 1)) + pair().rank * C::tile_m;
      // Only now, so that the first tile is found while the kernel in front is still ending.
      if (!reads_sizes) runtime::wait_for_earlier_kernels();
      body(work);
    }
  }

  /// Calls `body(work, part)` for each part of a tile that `consumer` computes, and `pass(work)`
  /// for the tiles that are wholly the other's.
  template <class Body, class Pass>
  WAVETILE_DEVICE void for_each_part(int consumer, Body body, Pass pass) const {
    bool is_own = consumer == 0;
    for_each_work([&](const Work& work) {
      if (!C::ping_pong || is_own) {
        body(work, Origin{work.row + C::first_row_of(consumer),
                          work.column + C::first_column_of(consumer)});
      } else {
        pass(work);
      }
      is_own = !is_own;
    });
  }

  /// The stages of the ring that a work takes.
  WAVETILE_DEVICE static std::uint32_t steps_of(const Work& work) {
    return static_cast<std::uint32_t>(ceil_div<std::uint64_t>(work.depth.length(), C::tile_k)) *
           C::products;
  }

 private:
  const Grid& grid_;
};

}  // namespace wavetile::detail::sm90
