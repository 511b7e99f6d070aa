// The tile order of `gemm`: every tile, with the last ones split along K if the plan says so.
#pragma once

#include <cstdint>
#include <wavetile/tile_order/tile_order.hpp>

namespace wavetile {

class AllTiles {
 public:
  static constexpr bool follows_plan = true;

  static constexpr Index jobs(const Tiling& tiling) {
    const detail::JobPlan& plan = tiling.plan;
    return plan.split.run_tiles == 1 ? plan.tiles_and_shares()
                                     : Index{plan.second_tiles()} + plan.split.shares();
  }

  WAVETILE_HOST_DEVICE static constexpr Work work(const Tiling& tiling, std::uint32_t job) {
    const detail::JobPlan& plan = tiling.plan;
    const std::uint32_t whole = plan.whole_tiles();
    const Part part = job < whole ? Part{plan.whole_tile(job), {0, tiling.k}, Work::no_slot, true}
                                  : part_of_share(tiling, job);
    Work work = tiling.at(plan.grid.tile(part.tile));
    work.depth = part.depth;
    work.slot = part.slot;
    if (!part.exists) work.rows = {0, 0};
    return work;
  }

  [[nodiscard]] static constexpr AllTiles transposed() { return {}; }

 private:
  struct Part {
    std::uint32_t tile;
    Span depth;
    std::uint32_t slot;
    bool exists;
  };

  WAVETILE_HOST_DEVICE static constexpr Part part_of_share(const Tiling& tiling,
                                                           std::uint32_t job) {
    const detail::JobPlan& plan = tiling.plan;
    const detail::Split& split = plan.split;
    const bool is_second = job >= plan.second_tiles();
    const std::uint32_t share = job - (is_second ? plan.second_tiles() : plan.whole_tiles());
    const std::uint32_t begin = split.start_of(share % split.run_shares);
    const std::uint32_t end = split.start_of(share % split.run_shares + 1);
    const std::uint32_t in_run = begin / split.units + (is_second ? 1 : 0);
    const std::uint32_t first = in_run * split.units;
    const bool exists = share < split.shares() && end > first;
    // The grid has no place for a tile past its last.
    return {exists ? plan.whole_tiles() + share / split.run_shares + in_run : 0,
            {Index{detail::max(begin, first) - first} * split.unit_k,
             detail::min(Index{end - first} * split.unit_k, tiling.k)},
            share + in_run,
            exists};
  }
};

}  // namespace wavetile
