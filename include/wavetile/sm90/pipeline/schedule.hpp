// The work of one block. Every role walks it through this one class, so none can disagree.
#pragma once

#include <cstdint>
#include <wavetile/runtime/api.hpp>
#include <wavetile/sm90/target/sync.hpp>
#include <wavetile/tile_order/tile_order.hpp>
#include <wavetile/tile_order/wrong_groups.hpp>

namespace wavetile::detail::sm90 {

/// A cluster is `sharers_of_k` teams.
template <class Order>
struct Grid {
  Tiling tiling;
  Order order;
  Team team;
  /// Teams that split one tile along K, and add up their sums.
  int sharers_of_k;
  /// Of a kernel that narrows its tile: the columns that are left, and the stages that then fit.
  int width;
  int stages;
};

/// The blocks that need the same tile of an operand. They take turns to load a step for all.
struct Sharers {
  int count;
  int steps_to_own_turn;
  /// Their ranks in the cluster, as bits, or 0 for a block on its own.
  std::uint16_t ranks;

  /// Whether the next step is this block's to load.
  WAVETILE_DEVICE bool take_turn() {
    const bool is_own = steps_to_own_turn == 0;
    steps_to_own_turn = (is_own ? count : steps_to_own_turn) - 1;
    return is_own;
  }
};

struct Origin {
  Index row;
  Index column;
};

/// How a warp reads and checks the sizes of groups.
struct SizeReader {
  static constexpr unsigned size = warp_size;

  WAVETILE_DEVICE static unsigned lane() { return lane_id(); }

  WAVETILE_DEVICE static Index sum(Index value) {
    WAVETILE_UNROLL
    for (int distance = 1; distance < warp_size; distance *= 2)
      value += __shfl_xor_sync(0xffffffff, value, distance);
    // From one lane, which tells the compiler that branches on it do not diverge.
    return __shfl_sync(0xffffffff, value, 0);
  }

  template <class Integer>
  WAVETILE_DEVICE static Index load(const Integer* address) {
    return *address;
  }
};

template <class C>
class Schedule {
  using Order = typename C::Problem::Order;

 public:
  WAVETILE_DEVICE explicit Schedule(const Grid<Order>& grid) : grid_(grid) {}

  [[nodiscard]] WAVETILE_DEVICE int width() const { return C::narrows ? grid_.width : C::tile_n; }

  [[nodiscard]] WAVETILE_DEVICE RingPosition<C::stages> ring_start() const {
    return {.slots = static_cast<std::uint32_t>(C::narrows ? grid_.stages : C::stages)};
  }

  [[nodiscard]] WAVETILE_DEVICE int team_size() const {
    return C::can_split ? grid_.team.size() : 1;
  }

  [[nodiscard]] WAVETILE_DEVICE int rank_of_teammate(int member) const {
    return share_in_cluster() + member * grid_.sharers_of_k;
  }

  template <bool IsB>
  [[nodiscard]] WAVETILE_DEVICE Sharers sharers_of() const {
    const int count = IsB ? grid_.team.rows : grid_.team.columns;
    if (!C::can_split || count == 1) return {1, 0, 0};
    const auto own = static_cast<int>(IsB ? blockIdx.y : blockIdx.z);
    const int stride = grid_.sharers_of_k * (IsB ? 1 : grid_.team.rows);
    unsigned ranks = 0;
    WAVETILE_NO_UNROLL
    for (int i = 0; i < count; ++i) ranks |= 1U << (rank_in_cluster() + (i - own) * stride);
    return {count, own, static_cast<std::uint16_t>(ranks)};
  }

  /// Of this block's tile, within its team's.
  [[nodiscard]] WAVETILE_DEVICE Origin place_in_team() const {
    return {blockIdx.y * C::tile_m, blockIdx.z * width()};
  }

  [[nodiscard]] WAVETILE_DEVICE bool adds_in_cluster() const {
    return C::can_add_in_cluster && grid_.sharers_of_k > 1;
  }

  /// Called by whole warps, before they ask for work.
  [[nodiscard]] WAVETILE_DEVICE bool has_wrong_groups() const {
    // Only the plan's own order is sure to read no memory.
    if constexpr (!C::can_split) runtime::wait_for_earlier_kernels();
    if constexpr (C::Problem::group_axis == Axis::none) {
      return false;
    } else {
      return !are_valid<SizeReader>(grid_.order);
    }
  }

  /// Before the first call of `body`, waits until global memory may be touched.
  template <class Body>
  WAVETILE_DEVICE void for_each_work(Body body) const {
    walk<C::tile_m, column_unit>(grid_.order, grid_.tiling, blockIdx.x, [&](const Work& work) {
      // Only now, so that the first tile is found while the kernel in front is still ending.
      if (C::can_split) runtime::wait_for_earlier_kernels();
      body(own_part_of(work));
    });
  }

  /// Without that wait, and so only for the plan's own order.
  template <class Body>
  WAVETILE_DEVICE void with_first_work([[maybe_unused]] Body body) const {
    if constexpr (C::can_split) {
      body(own_part_of(Order::work(with_tile<C::tile_m, column_unit>(grid_.tiling), blockIdx.x)));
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
  static constexpr int column_unit = C::narrows ? 1 : C::tile_n;

  /// The order counts a team's tiles as one.
  [[nodiscard]] WAVETILE_DEVICE Work own_part_of(Work work) const {
    if constexpr (C::can_split) {
      work.row = work.row * grid_.team.rows + place_in_team().row;
      work.column =
          work.column * (grid_.team.columns * (C::narrows ? width() : 1)) + place_in_team().column;
      if (C::narrows) work.columns.end = min(work.columns.end, work.column + width());
    }
    return work;
  }

  const Grid<Order>& grid_;
};

}  // namespace wavetile::detail::sm90
