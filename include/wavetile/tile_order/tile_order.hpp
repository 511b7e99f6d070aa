// Which tile, and which part of K, each job is. Workers take the jobs in rounds.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/problem/problem.hpp>
#include <wavetile/tile_order/job_plan.hpp>
#include <wavetile/tile_order/work.hpp>

namespace wavetile {

/// A problem, cut into the tiles of the kernel that runs it.
struct Tiling {
  Index m;
  Index n;
  Index k;
  /// It counts results, of which a gated tile has half as many as products.
  /// `tile.k` is one K step, or as many as one block of scales spans.
  Shape tile;
  detail::JobPlan plan;

  /// How many tiles there are along m, along n, and through the batch.
  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr Index rows() const { return plan.grid.rows; }
  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr Index columns() const { return plan.grid.columns; }
  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr Index batches() const { return plan.grid.batches; }

  /// One of those, over all of K. It is nothing if there is no such tile.
  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr Work work(Index row, Index column,
                                                         Index batch = 0) const {
    const bool exists = detail::min(detail::min(row, column), batch) >= 0 && row < rows() &&
                        column < columns() && batch < batches();
    if (!exists) return {};
    return at({static_cast<std::uint32_t>(batch), static_cast<std::uint32_t>(row),
               static_cast<std::uint32_t>(column)});
  }

  /// The same work over less of K: from `first` up to, but without, `end`, in units of `tile.k`.
  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr Work cut(Work work, Index first, Index end) const {
    const Index units = detail::ceil_div(k, tile.k);
    first = detail::max<Index>(first, 0);
    end = detail::min(end, units);
    work.depth = first < end ? Span{first * tile.k, detail::min(end * tile.k, k)} : Span{0, 0};
    return work;
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr Work at(detail::TileIndex index) const {
    return {index.batch,
            Index{index.row} * tile.m,
            Index{index.column} * tile.n,
            {0, m},
            {0, n},
            {0, k},
            Work::no_slot};
  }
};

namespace detail {

/// A function of both sides, since HIP hides device-only members from host code.
template <class Order>
WAVETILE_HOST_DEVICE constexpr bool gives_works() {
  return requires(Order& order, const Tiling& tiling, std::uint32_t job, Work& work) {
    work = order.work(tiling, job);
  };
}

}  // namespace detail

namespace concepts {

/// On the host, `jobs(tiling)` counts the jobs. On the device, `work(tiling, job)` says what one
/// is. Each thread has its own copy of the order and asks for rising jobs, so it may keep its
/// place.
template <class Order>
concept TileOrder =
    std::is_trivially_copyable_v<Order> && detail::gives_works<Order>() &&
    requires(const Order& order, const Tiling& tiling) { Index{order.jobs(tiling)}; };

}  // namespace concepts

namespace detail {

/// With extents that the compiler knows.
template <int TileM, int TileN>
WAVETILE_HOST_DEVICE constexpr Tiling with_tile(Tiling tiling) {
  tiling.tile.m = TileM;
  tiling.tile.n = TileN;
  return tiling;
}

/// Calls `body(work)` for each of one worker's jobs that is any work. This is a single loop, since
/// ptxas would take a search within it for divergent, and keep nothing in uniform registers.
template <int TileM, int TileN, class Order, class Body>
WAVETILE_DEVICE void walk(Order order, const Tiling& tiling, std::uint32_t worker, Body body) {
  WAVETILE_NO_UNROLL
  for (std::uint32_t job = worker; job < tiling.plan.jobs; job += tiling.plan.workers) {
    const Work work = order.work(with_tile<TileM, TileN>(tiling), job);
    // The host counts more jobs than groups have.
    if (group_axis_of<Order> != Axis::none && !work.exists()) return;
    if (work.exists()) body(work);
  }
}

/// An order as the kernel of the transposed product sees it.
template <class Order>
struct TransposedOrder {
  Order order;

  [[nodiscard]] Index jobs(const Tiling& tiling) const { return order.jobs(as_callers(tiling)); }

  WAVETILE_DEVICE Work work(const Tiling& tiling, std::uint32_t job) {
    return transposed(order.work(as_callers(tiling), job));
  }

 private:
  WAVETILE_HOST_DEVICE static Tiling as_callers(const Tiling& tiling) {
    Tiling callers{
        tiling.n, tiling.m, tiling.k, {tiling.tile.n, tiling.tile.m, tiling.tile.k}, tiling.plan};
    callers.plan.grid.rows = tiling.plan.grid.columns;
    callers.plan.grid.columns = tiling.plan.grid.rows;
    return callers;
  }
};

template <class Order>
constexpr auto transposed_order(const Order& order) {
  if constexpr (follows_plan<Order> || group_axis_of<Order> != Axis::none) {
    return order.transposed();
  } else {
    return TransposedOrder<Order>{order};
  }
}

}  // namespace detail
}  // namespace wavetile
