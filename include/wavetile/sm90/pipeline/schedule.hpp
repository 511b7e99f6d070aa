// The work of one block. Every role walks it through this one class, so none can disagree.
#pragma once

#include <cstdint>
#include <wavetile/runtime/wave.hpp>
#include <wavetile/sm90/pipeline/work_queue.hpp>
#include <wavetile/sm90/target/sync.hpp>
#include <wavetile/tile_order/group_order.hpp>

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

/// The blocks of the whole grid that need the same tile of an operand, and this one's number.
struct Readers {
  std::uint32_t count;
  std::uint32_t own;

  /// They prefetch in turns, which come round after a power of two.
  [[nodiscard]] WAVETILE_DEVICE std::uint32_t period() const {
    return count >= 8 ? 8 : count >= 4 ? 4 : min(count, 2);
  }
  [[nodiscard]] WAVETILE_DEVICE std::uint32_t turn() const { return own & (period() - 1); }
};

struct Origin {
  Index row;
  Index column;
};

/// An order of groups whose place lies in shared memory between works, as a producer has no
/// registers for it.
template <class Order>
struct ParkedOrder {
  static constexpr Axis group_axis = Order::group_axis;

  const Order& given;
  GroupPlace& place;

  [[nodiscard]] WAVETILE_DEVICE Work work(const Tiling& tiling, std::uint32_t job) const {
    Order order = given;
    if (job >= tiling.plan.workers) order.place = Wave::uniform(place);
    const Work work = order.work(tiling, job);
    __syncwarp();
    if (lane_id() == 0) place = order.place;
    __syncwarp();
    return work;
  }
};

/// The jobs from `whole` on are halves of tiles, which the two blocks of a cluster add up.
template <class Order>
struct HalvingOrder {
  static constexpr Axis group_axis = Order::group_axis;

  Order order;
  std::uint32_t whole;

  [[nodiscard]] WAVETILE_DEVICE Work work(const Tiling& tiling, std::uint32_t job) const {
    Work work = order.work(tiling, job < whole ? job : (job + whole) / 2);
    if (job >= whole) {
      const Index middle = (tiling.k / 2 + tiling.tile.k / 2) & -tiling.tile.k;
      work.depth = job % 2 == 0 ? Span{0, middle} : Span{middle, tiling.k};
      work.slot = 0;
    }
    return work;
  }
};

/// The plan's order for consumers that take turns. Of the other's whole tiles only the depth
/// matters, and the divisions that find their place would delay this one's next tile.
template <class Order>
struct AlternatingOrder {
  const bool& is_own;

  [[nodiscard]] WAVETILE_DEVICE Work work(const Tiling& tiling, std::uint32_t job) const {
    return !is_own && job < tiling.plan.whole_tiles() ? tiling.at({}) : Order::work(tiling, job);
  }
};

template <class C>
struct ScheduleMemory {
  /// One for each warp of a kernel with groups.
  Array<GroupPlace, C::Problem::group_axis != Axis::none ? C::threads / warp_size : 1> places;
  std::conditional_t<C::widens_experts, WorkQueue, NoWorkQueue> queue;
};

template <class C>
class Schedule {
  using Order = typename C::Problem::Order;
  /// Whether a work's column, or else its row, counts tiles, and those of a team as one.
  template <bool IsColumn>
  static constexpr bool spans_team =
      C::has_teams && C::Problem::group_axis != (IsColumn ? Axis::n : Axis::m);

 public:
  WAVETILE_DEVICE Schedule(const Grid<Order>& grid, ScheduleMemory<C>& memory)
      : grid_(grid), memory_(memory) {}

  [[nodiscard]] WAVETILE_DEVICE int width() const { return C::narrows ? grid_.width : C::result_n; }

  [[nodiscard]] WAVETILE_DEVICE RingPosition<C::stages> ring_start() const {
    return {.slots = static_cast<std::uint32_t>(C::narrows ? grid_.stages : C::stages)};
  }

  [[nodiscard]] WAVETILE_DEVICE int team_size() const {
    return C::has_teams ? grid_.team.size() : 1;
  }

  [[nodiscard]] WAVETILE_DEVICE int rank_of_teammate(int member) const {
    return share_in_cluster() + member * grid_.sharers_of_k;
  }

  template <bool IsB>
  [[nodiscard]] WAVETILE_DEVICE Sharers sharers_of() const {
    const int count = IsB ? grid_.team.rows : grid_.team.columns;
    if (!spans_team<!IsB> || count == 1) return {1, 0, 0};
    const auto own = static_cast<int>(IsB ? blockIdx.y : blockIdx.z);
    const int stride = grid_.sharers_of_k * (IsB ? 1 : grid_.team.rows);
    // A run of `count` ones, `stride` apart. A team has at most four.
    const unsigned pair = 1U | 1U << stride;
    const unsigned run = (pair | pair << 2 * stride) & ((1U << count * stride) - 1);
    const unsigned ranks = run << (rank_in_cluster() - own * stride);
    return {count, own, static_cast<std::uint16_t>(ranks)};
  }

  /// Of this block's tile, within its team's.
  [[nodiscard]] WAVETILE_DEVICE Origin place_in_team() const {
    return {blockIdx.y * C::result_m, blockIdx.z * width()};
  }

  [[nodiscard]] WAVETILE_DEVICE bool adds_in_cluster() const {
    return C::can_add_in_cluster && grid_.sharers_of_k > 1;
  }

  /// Settled groups may be found, and their weights loaded, while the kernel in front still runs.
  [[nodiscard]] WAVETILE_DEVICE bool has_settled_groups() const {
    return may_be_settled<Order> && sizes_of(grid_.order).are_settled;
  }

  /// Called by whole warps, before they ask for work.
  [[nodiscard]] WAVETILE_DEVICE bool has_wrong_groups() const {
    // Only the plan's own order is sure to read no memory.
    if (has_settled_groups()) {
      // L1 may still hold the sizes of an earlier call.
      __threadfence();
    } else if (!C::follows_plan) {
      runtime::wait_for_earlier_kernels();
    }
    return detail::has_wrong_groups(grid_.order);
  }

  /// Before the first call of `body`, waits until global memory may be touched.
  template <class Body>
  WAVETILE_DEVICE void for_each_work(Body body) const {
    if constexpr (C::follows_plan) {
      follow_plan(grid_.order, body);
    } else if constexpr (C::widens_experts) {
      walk<C::result_m, C::result_n>(
          HalvingOrder<ParkedOrder<Order>>{{grid_.order, memory_.places[warp_id()]}, whole_tiles()},
          grid_.tiling, blockIdx.x, body);
    } else if constexpr (C::Problem::group_axis != Axis::none) {
      walk<spans_team<false> ? 1 : C::result_m, spans_team<true> ? 1 : C::result_n>(
          ParkedOrder<Order>{grid_.order, memory_.places[warp_id()]}, grid_.tiling, blockIdx.x,
          [&](const Work& work) { body(own_part_of(work)); });
    } else {
      walk<C::result_m, C::result_n>(grid_.order, grid_.tiling, blockIdx.x, body);
    }
  }

  /// That takes about as long as setting up the barriers, so the producers do it meanwhile, if the
  /// order is the plan's own. The next two functions need it.
  WAVETILE_DEVICE void find_first_work() {
    if constexpr (C::follows_plan) first_ = planned_work(blockIdx.x);
  }

  [[nodiscard]] WAVETILE_DEVICE Work first_work() const { return own_part_of(first_); }

  /// As `for_each_work`, for a producer. The first warp of A's `leads` the consumers.
  template <class Body>
  WAVETILE_DEVICE void for_first_and_later_works([[maybe_unused]] bool leads, Body body) const {
    if constexpr (C::follows_plan) {
      runtime::wait_for_earlier_kernels();
      const JobPlan& plan = grid_.tiling.plan;
      Work work = first_;
      WAVETILE_NO_UNROLL
      for (std::uint32_t next = blockIdx.x + plan.workers;; next += plan.workers) {
        if (work.exists()) body(own_part_of(work));
        if (next >= plan.jobs) return;
        work = planned_work(next);
      }
    } else if constexpr (C::widens_experts) {
      for_each_work([&](const Work& work) {
        if (leads) memory_.queue.push(work);
        body(work);
      });
      if (leads) memory_.queue.push({});
    } else {
      for_each_work(body);
    }
  }

  /// Of a work's tile of A, or of B.
  template <bool IsB>
  [[nodiscard]] WAVETILE_DEVICE Readers readers_of(const Work& work) const {
    const TileGrid& teams = grid_.tiling.plan.grid;
    if (IsB)
      return {teams.rows * grid_.team.rows, static_cast<std::uint32_t>(work.row) / C::result_m};
    return {teams.columns * grid_.team.columns, static_cast<std::uint32_t>(work.column) / width()};
  }

  /// Whether all blocks have one work each, and go along K together.
  [[nodiscard]] WAVETILE_DEVICE bool is_one_wave() const {
    const JobPlan& plan = grid_.tiling.plan;
    return plan.jobs <= plan.workers;
  }

  /// Calls `body(work, part)` for each part of a tile that `consumer` computes, and `pass(work)`
  /// for the tiles that are wholly the other's.
  template <class Body, class Pass>
  WAVETILE_DEVICE void for_each_part(int consumer, Body body, Pass pass) const {
    bool is_own = consumer == 0;
    const auto take = [&](const Work& work) {
      if (!C::ping_pong || is_own) {
        body(work, Origin{work.row + C::first_row_of(consumer),
                          work.column + C::first_column_of(consumer)});
      } else {
        pass(work);
      }
      is_own = !is_own;
    };
    if constexpr (C::widens_experts) {
      memory_.queue.for_each(take);
    } else if constexpr (C::ping_pong && C::follows_plan) {
      follow_plan(AlternatingOrder<Order>{is_own}, take);
    } else {
      for_each_work(take);
    }
  }

  /// The stages of the ring that a work takes.
  WAVETILE_DEVICE static std::uint32_t steps_of(const Work& work) {
    return static_cast<std::uint32_t>(ceil_div<std::uint64_t>(work.depth.length(), C::tile_k)) *
           C::products;
  }

 private:
  template <class PlannedOrder, class Body>
  WAVETILE_DEVICE void follow_plan(PlannedOrder order, Body body) const {
    walk<1, 1>(order, grid_.tiling, blockIdx.x, [&](const Work& work) {
      // Only now, so that the first tile is found while the kernel in front is still ending.
      runtime::wait_for_earlier_kernels();
      body(own_part_of(work));
    });
  }

  /// Of groups. A block must have at most one half, as its last job.
  [[nodiscard]] WAVETILE_DEVICE std::uint32_t whole_tiles() const {
    if (!adds_in_cluster()) return ~0U;
    const std::uint32_t tiles =
        grid_.order.most_tiles(with_tile<C::result_m, C::result_n>(grid_.tiling));
    const std::uint32_t rest = tiles % grid_.tiling.plan.workers;
    return 2 * rest <= grid_.tiling.plan.workers ? tiles - rest : ~0U;
  }

  /// Its corner counts tiles, and a team's as one.
  [[nodiscard]] WAVETILE_DEVICE Work planned_work(std::uint32_t job) const {
    return Order::work(with_tile<1, 1>(grid_.tiling), job);
  }

  [[nodiscard]] WAVETILE_DEVICE Work own_part_of(Work work) const {
    [[maybe_unused]] const auto place = [](Index of_team, int members, unsigned member,
                                           int extent) {
      return Index{static_cast<std::uint32_t>(of_team) * members + member} * extent;
    };
    if constexpr (spans_team<false>) {
      work.row = place(work.row, grid_.team.rows, blockIdx.y, C::result_m);
      work.rows = {0, grid_.tiling.m};
    }
    if constexpr (spans_team<true>)
      work.column = place(work.column, grid_.team.columns, blockIdx.z, width());
    if (C::narrows) work.columns.end = min(work.columns.end, work.column + width());
    return work;
  }

  const Grid<Order>& grid_;
  ScheduleMemory<C>& memory_;
  Work first_{};
};

}  // namespace wavetile::detail::sm90
