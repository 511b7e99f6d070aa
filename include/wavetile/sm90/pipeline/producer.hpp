// The warps that fill the ring of K steps, each with one operand and its scales.
#pragma once

#include <cstdint>
#include <wavetile/sm90/pipeline/operand_steps.hpp>
#include <wavetile/sm90/pipeline/parameters.hpp>
#include <wavetile/sm90/pipeline/prefetcher.hpp>
#include <wavetile/sm90/source/copy_by_lanes.hpp>
#include <wavetile/sm90/source/gather.hpp>
#include <wavetile/sm90/source/indexed_rows.hpp>
#include <wavetile/sm90/source/prepacked_scales.hpp>

namespace wavetile::detail::sm90 {

/// How often they arrive for each step of an operand.
template <class C, class Operand>
WAVETILE_DEVICE int arrivals_for(bool has_maps) {
  if (is_gathered<Operand>) return 2 * C::gathering_warps * warp_size;
  if (!C::narrows && !has_maps) return 2 * C::loading_lanes;
  return Operand::scaling == Scaling::none ? 1 : 2 * warp_size;
}

/// The whole life of the warps that load from a source.
template <bool IsB, class C, class Tile, class Operand>
WAVETILE_DEVICE void gather(Tile (&tiles)[C::stages], Ring<C::stages>& ring, const Operand& operand,
                            Index rows, const Schedule<C>& schedule, int warp) {
  RingPosition<C::stages> position;
  schedule.for_each_work([&](const Work& work) {
    const Gatherer<Operand, Tile, C::gathering_warps> gatherer(
        operand.from(work.batch, 0), IsB ? work.column : work.row, rows, warp);
    WAVETILE_NO_UNROLL
    for (Index k = work.depth.begin; k < work.depth.end; k += C::tile_k, position.advance()) {
      ring.wait_until_empty(position);
      gatherer.start_load(tiles[position.slot], k, work.depth.end);
      ring.full[position.slot].arrive_after_copies();
      ring.full[position.slot].arrive();
    }
  });
  if (schedule.team_size() > 1) ring.wait_until_all_empty(position);
}

/// One of the one or two warps that load an operand which is no source.
template <bool IsB, class C>
class Producer {
  using Operand = OperandOf<C, IsB>;
  using Steps = OperandSteps<IsB, C>;
  using Scales = std::conditional_t<IsB, typename StageScales<C>::B, typename StageScales<C>::A>;
  using Zeros = typename StageScales<C>::template OfA<zeros_of(Operand::scaling)>;
  static constexpr int branches = Steps::branches;
  static constexpr bool has_scales = Operand::scaling != Scaling::none;

 public:
  WAVETILE_DEVICE Producer(TileRing<TileOf<C, IsB>> tiles, StageScales<C>& scales,
                           Ring<C::stages>& ring, const LoadedOf<IsB, C>& operand,
                           const Schedule<C>& schedule)
      : tiles_(tiles),
        scales_(scales),
        ring_(ring),
        operand_(operand),
        schedule_(schedule),
        position_(schedule.ring_start()) {}

  /// Its whole life. `warp` is 0 or 1.
  WAVETILE_DEVICE void run(int warp) {
    const bool uses_tma = C::narrows || (!is_indexed<Operand> && operand_.has_maps());
    if (uses_tma && warp > 0) return;
    schedule_.for_first_and_later_works(!IsB && warp == 0, [&](const Work& work) {
      if constexpr (is_indexed<Operand>) {
        load_by_index(work, warp);
      } else if (uses_tma) {
        if (has_scales || elect_one()) load_by_tma(work);
      } else if constexpr (!C::narrows) {
        load_by_lanes(work, warp);
      }
    });
    // A block must not leave while its team may still arrive on its barriers.
    if (schedule_.team_size() > 1 && elect_one()) ring_.wait_until_all_empty(position_);
  }

 private:
  /// Where each branch's elements and scales lie, for one work.
  struct Branches {
    Array<Steps, branches> steps;
    Array<ScaleReader<Scales, branches>, branches> readers;
    Array<ScaleReader<Zeros, branches>, branches> zero_readers;
  };

  [[nodiscard]] WAVETILE_DEVICE Branches branches_for(const Work& work) const {
    Branches all;
    WAVETILE_UNROLL
    for (int i = 0; i < branches; ++i) {
      all.steps[i] = {operand_, i, work, schedule_.width()};
      all.readers[i] = {operand_.scales[i], work, Steps::first_row(operand_, i, work)};
      if constexpr (has_zeros(Operand::scaling))
        all.zero_readers[i] = {operand_.zeros[i], work, Steps::first_row(operand_, i, work)};
    }
    return all;
  }

  WAVETILE_DEVICE Scales& scales_in(std::uint32_t slot) {
    if constexpr (IsB) {
      return scales_.b[slot];
    } else {
      return scales_.a[slot];
    }
  }

  WAVETILE_DEVICE void start_scale_loads(Branches& all, int branch, std::uint32_t slot) {
    all.readers[branch].start_load(scales_in(slot), branch);
    if constexpr (has_zeros(Operand::scaling))
      all.zero_readers[branch].start_load(scales_.zeros[slot], branch);
  }

  /// Calls `load(slot, step, plane)` for each of a work's steps, once its slot is empty. Products
  /// of terms take their planes of A and B smallest first.
  template <class Load>
  WAVETILE_DEVICE void for_each_step(const Work& work, Load load) {
    const std::uint32_t steps = Schedule<C>::steps_of(work) / C::products;
    WAVETILE_NO_UNROLL
    for (std::uint32_t step = 0; step < steps; ++step) {
      WAVETILE_NO_UNROLL
      for (int product = 0; product < C::products; ++product, position_.advance()) {
        ring_.wait_until_empty(position_);
        load(position_.slot, step,
             C::products == 1 ? 0 : (IsB ? 0x021231U : 0x012213U) >> (4 * product) & 0xf);
      }
    }
  }

  /// Called by one lane, or if there are scales by a whole warp.
  WAVETILE_DEVICE void load_by_tma(const Work& work) {
    Branches all = branches_for(work);
    Prefetcher<IsB, C> prefetcher(operand_, schedule_, work);
    // A shallow step hardly lasts as long as this loop's tests, so most works take a loop without.
    // Beside the search for groups, the fewest registers have no room for a second loop.
    constexpr bool has_room = C::Problem::group_axis == Axis::none ||
                              C::producer_registers > C::fewest_producer_registers;
    if constexpr (!has_scales && branches == 1 && has_room) {
      if (prefetcher.is_idle() && all.steps[0].box.panels == Steps::Tile::panels) {
        load_steps_by_tma(work, all, prefetcher, true);
        return;
      }
    }
    load_steps_by_tma(work, all, prefetcher, false);
  }

  /// A plain work has all of its panels, and does not look ahead.
  WAVETILE_DEVICE void load_steps_by_tma(const Work& work, Branches& all,
                                         Prefetcher<IsB, C>& prefetcher, bool is_plain) {
    if (is_plain) all.steps[0].box.panels = Steps::Tile::panels;
    Sharers sharers = schedule_.template sharers_of<IsB>();
    for_each_step(work, [&](std::uint32_t slot, std::uint32_t step, std::uint32_t plane) {
      Barrier& full = ring_.full[slot];
      const bool is_own_turn = sharers.take_turn();
      int bytes = 0;
      WAVETILE_UNROLL
      for (int i = 0; i < branches; ++i) {
        const Steps& steps = all.steps[i];
        if (is_own_turn && (!has_scales || elect_one())) {
          start_tma_load(Steps::part_of(tiles_[slot], i), operand_.matrices[i], steps.box,
                         steps.at(step, plane), full, sharers.ranks);
        }
        start_scale_loads(all, i, slot);
        bytes += steps.box.bytes;
      }
      if (has_scales) full.arrive_after_copies();
      full.arrive_expecting(!has_scales || lane_id() == 0 ? bytes : 0);
      if (is_plain || !prefetcher.take_turn() || (has_scales && !elect_one())) return;
      WAVETILE_UNROLL
      for (int i = 0; i < branches; ++i)
        prefetcher.look_ahead(operand_.matrices[i], all.steps[i], step);
    });
  }

  WAVETILE_DEVICE void load_by_lanes(const Work& work, int warp) {
    Branches all = branches_for(work);
    for_each_step(work, [&](std::uint32_t slot, std::uint32_t step, std::uint32_t plane) {
      WAVETILE_UNROLL
      for (int i = 0; i < branches; ++i) {
        const EdgedMatrix& matrix = operand_.matrices[i];
        const Window window = window_of<typename Steps::Tile>(
            matrix, all.steps[i].at(step, plane),
            C::ends_inside_k && !Steps::is_k_major ? work.depth.end : matrix.lines,
            C::ends_inside_k && Steps::is_k_major ? work.depth.end : matrix.length);
        start_load_by_lanes<C::loading_lanes>(Steps::part_of(tiles_[slot], i), window);
        if (warp == 0) start_scale_loads(all, i, slot);
      }
      arrive_twice(slot);
    });
  }

  WAVETILE_DEVICE void load_by_index(const Work& work, int warp) {
    const IndexedRows<TileOf<C, IsB>, C::loading_lanes> rows(
        operand_.index, IsB ? work.column : work.row, IsB ? work.columns.end : work.rows.end);
    const Steps steps(operand_, 0, work, schedule_.width());
    ScaleReader<Scales, 1> reader(operand_.scales[0], work);
    for_each_step(work, [&](std::uint32_t slot, std::uint32_t step, std::uint32_t plane) {
      rows.start_load(tiles_[slot], operand_.matrices[0], steps.at(step, plane));
      if (warp == 0)
        reader.template start_load<scale_rows(Operand::Source::scaling)>(scales_in(slot), rows);
      arrive_twice(slot);
    });
  }

  WAVETILE_DEVICE void arrive_twice(std::uint32_t slot) {
    ring_.full[slot].arrive_after_copies();
    ring_.full[slot].arrive();
  }

  TileRing<TileOf<C, IsB>> tiles_;
  StageScales<C>& scales_;
  Ring<C::stages>& ring_;
  const LoadedOf<IsB, C>& operand_;
  const Schedule<C>& schedule_;
  RingPosition<C::stages> position_;
};

}  // namespace wavetile::detail::sm90
