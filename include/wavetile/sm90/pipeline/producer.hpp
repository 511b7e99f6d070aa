// The warps that fill the ring of K steps, each with one operand and its scales.
#pragma once

#include <cstdint>
#include <wavetile/sm90/pipeline/operand_steps.hpp>
#include <wavetile/sm90/pipeline/parameters.hpp>
#include <wavetile/sm90/pipeline/prefetcher.hpp>
#include <wavetile/sm90/source/copy_by_lanes.hpp>
#include <wavetile/sm90/source/gather.hpp>

namespace wavetile::detail::sm90 {

/// How often they arrive for each step of an operand.
template <class C, class Operand>
WAVETILE_DEVICE int arrivals_for(const GlobalMatrix& matrix) {
  if (is_gathered<Operand>) return 2 * C::gathering_warps * warp_size;
  if (!C::narrows && !matrix.has_map()) return 2 * C::loading_lanes;
  return Operand::scaling == Scaling::none ? 1 : 2 * warp_size;
}

/// Which plane of A, or of B, each product of terms takes. The smallest come first.
template <bool IsB>
WAVETILE_DEVICE std::uint32_t plane_of(int product) {
  return (IsB ? 0x021231U : 0x012213U) >> (4 * product) & 0xf;
}

/// Calls `load(slot, corner)` for each of a work's steps, once its slot is empty.
template <bool IsB, class C, class Load>
WAVETILE_DEVICE void for_each_step(Ring<C::stages>& ring, RingPosition<C::stages>& position,
                                   const OperandSteps<IsB, C>& steps, const Work& work, Load load) {
  Corner corner = steps.first;
  WAVETILE_NO_UNROLL
  for (std::uint32_t left = Schedule<C>::steps_of(work); left > 0; left -= C::products) {
    WAVETILE_NO_UNROLL
    for (int product = 0; product < C::products; ++product, position.advance()) {
      const std::uint32_t plane = C::products == 1 ? 0 : plane_of<IsB>(product);
      ring.wait_until_empty(position);
      load(position.slot, Corner{corner.line, corner.element, corner.matrix + plane});
    }
    corner = steps.after(corner, 1);
  }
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

/// One work's steps. Called by one lane, or if there are scales by a whole warp.
template <bool IsB, class C, class Tile, class Scales>
WAVETILE_DEVICE void load_by_tma(TileRing<Tile> tiles, Scales (&scales)[C::stages],
                                 ScaleReader<Scales> reader, Ring<C::stages>& ring,
                                 RingPosition<C::stages>& position, const EdgedMatrix& matrix,
                                 const Schedule<C>& schedule, const Work& work) {
  constexpr bool has_scales = OperandOf<C, IsB>::scaling != Scaling::none;
  const OperandSteps<IsB, C> steps(matrix, work, schedule.width());
  Sharers sharers = schedule.template sharers_of<IsB>();
  Prefetcher<IsB, C> prefetcher(matrix, schedule, work);
  for_each_step(ring, position, steps, work, [&](std::uint32_t slot, Corner corner) {
    Barrier& full = ring.full[slot];
    if (sharers.take_turn() && (!has_scales || elect_one()))
      start_tma_load(tiles[slot], matrix, steps.box, corner, full, sharers.ranks);
    reader.start_load(scales[slot]);
    if (has_scales) full.arrive_after_copies();
    full.arrive_expecting(!has_scales || lane_id() == 0 ? steps.box.bytes : 0);
    if (prefetcher.take_turn() && (!has_scales || elect_one()))
      prefetcher.look_ahead(steps, corner);
  });
}

/// The whole life of the warps that load a strided operand.
template <bool IsB, class C, class Tile, class Scales>
WAVETILE_DEVICE void produce(TileRing<Tile> tiles, Scales (&scales)[C::stages],
                             Ring<C::stages>& ring, const EdgedMatrix& matrix,
                             const ScaleMatrix& scale_matrix, const Schedule<C>& schedule,
                             bool is_first_warp) {
  constexpr bool is_k_major = OperandOf<C, IsB>::major == Major::k;
  // A map could not stop at the end of a group.
  constexpr bool ends_early = C::Problem::group_axis == Axis::k;
  const bool uses_tma = C::narrows || (!ends_early && matrix.has_map());
  if (uses_tma && !is_first_warp) return;
  RingPosition<C::stages> position = schedule.ring_start();
  schedule.for_first_and_later_works([&](const Work& work) {
    // NOLINTNEXTLINE(misc-const-correctness): one with scales moves on
    ScaleReader<Scales> reader(scale_matrix, work, IsB ? work.column : work.row);
    if (uses_tma) {
      if (OperandOf<C, IsB>::scaling != Scaling::none || elect_one())
        load_by_tma<IsB>(tiles, scales, reader, ring, position, matrix, schedule, work);
    } else if constexpr (!C::narrows) {
      const OperandSteps<IsB, C> steps(matrix, work, schedule.width());
      for_each_step(ring, position, steps, work, [&](std::uint32_t slot, Corner corner) {
        const Window window = window_of<Tile>(
            matrix, corner, ends_early && !is_k_major ? work.depth.end : matrix.lines,
            ends_early && is_k_major ? work.depth.end : matrix.length);
        start_load_by_lanes<C::loading_lanes>(tiles[slot], window);
        if (is_first_warp) reader.start_load(scales[slot]);
        ring.full[slot].arrive_after_copies();
        ring.full[slot].arrive();
      });
    }
  });
  // A block must not leave while its team may still arrive on its barriers.
  if (schedule.team_size() > 1 && elect_one()) ring.wait_until_all_empty(position);
}

}  // namespace wavetile::detail::sm90
