// The warps that fill the ring of K steps, each with one operand and its scales.
#pragma once

#include <cstdint>
#include <wavetile/sm90/pipeline/parameters.hpp>
#include <wavetile/sm90/source/copy.hpp>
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

/// One K step of an operand.
struct Step {
  std::uint32_t slot;
  Corner corner;
  Box box;
  Index end_of_k;
};

/// Calls `load(step, scale reader)` for each step of one operand, once its slot is empty.
template <bool IsB, class Scales, class C, class Load>
WAVETILE_DEVICE void for_each_step(Ring<C::stages>& ring, const EdgedMatrix& matrix,
                                   const ScaleMatrix& scale_matrix, const Schedule<C>& schedule,
                                   Load load) {
  using Operand = std::conditional_t<IsB, typename C::B, typename C::A>;
  using T = typename Operand::Element;
  constexpr bool is_k_major = Operand::major == Major::k;
  RingPosition<C::stages> position = schedule.ring_start();
  schedule.for_each_work([&](const Work& work) {
    Corner corner = matrix.corner(work.batch, IsB ? work.column : work.row,
                                  units_in<T>(work.depth.begin), is_k_major);
    const Box box = operand_box<TileOf<C, IsB>, Operand::major>(
        matrix, corner, units_in<T>(IsB ? schedule.width() : C::tile_m));
    ScaleReader<Scales> reader(scale_matrix, work, IsB ? work.column : work.row);
    WAVETILE_NO_UNROLL
    for (std::uint32_t left = schedule.steps_of(work); left > 0; left -= C::products) {
      WAVETILE_NO_UNROLL
      for (int product = 0; product < C::products; ++product, position.advance()) {
        const std::uint32_t plane = C::products == 1 ? 0 : plane_of<IsB>(product);
        ring.wait_until_empty(position);
        load(Step{position.slot,
                  {corner.line, corner.element, corner.matrix + plane},
                  box,
                  work.depth.end},
             reader);
      }
      (is_k_major ? corner.element : corner.line) += units_in<T>(C::tile_k);
    }
  });
  // A block must not leave while its team may still arrive on its barriers.
  if (schedule.team_size() > 1) ring.wait_until_all_empty(position);
}

/// Keeps memory busy while the kernel in front ends, with the start of a streamed operand.
template <bool IsB, class C>
WAVETILE_DEVICE void prefetch_first_steps(const EdgedMatrix& matrix, const Schedule<C>& schedule) {
  using Operand = std::conditional_t<IsB, typename C::B, typename C::A>;
  using Tile = TileOf<C, IsB>;
  using T = typename Operand::Element;
  constexpr bool is_k_major = Operand::major == Major::k;
  // A kernel that widens is not short of memory, and its first loads would queue behind these.
  constexpr std::uint32_t steps = ceil_div((C::widens_a ? 16 : 48) * 1024, Tile::bytes);
  if (C::products > 1 || !matrix.is_streamed || !matrix.has_map()) return;
  schedule.with_first_work([&](const Work& work) {
    Corner corner = matrix.corner(work.batch, IsB ? work.column : work.row,
                                  units_in<T>(work.depth.begin), is_k_major);
    const Box box = operand_box<Tile, Operand::major>(
        matrix, corner, units_in<T>(IsB ? schedule.width() : C::tile_m));
    Sharers sharers = schedule.template sharers_of<IsB>();
    WAVETILE_NO_UNROLL
    for (std::uint32_t left = min(steps, schedule.steps_of(work)); left > 0; --left) {
      if (sharers.take_turn() && elect_one()) prefetch_tile<Tile>(matrix, box, corner);
      (is_k_major ? corner.element : corner.line) += units_in<T>(C::tile_k);
    }
  });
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

/// The same for a strided operand.
template <bool IsB, class C, class Tile, class Scales>
WAVETILE_DEVICE void produce(TileRing<Tile> tiles, Scales (&scales)[C::stages],
                             Ring<C::stages>& ring, const EdgedMatrix& matrix,
                             const ScaleMatrix& scale_matrix, const Schedule<C>& schedule,
                             bool is_first_warp) {
  using Operand = std::conditional_t<IsB, typename C::B, typename C::A>;
  constexpr bool is_k_major = Operand::major == Major::k;
  constexpr bool has_scales = Operand::scaling != Scaling::none;
  if constexpr (!C::narrows) {
    if (!matrix.has_map()) {
      for_each_step<IsB, Scales>(
          ring, matrix, scale_matrix, schedule, [&](Step step, auto& reader) {
            constexpr bool ends_early = C::Problem::group_axis == Axis::k;
            const Window window = window_of<Tile>(
                matrix, step.corner, ends_early && !is_k_major ? step.end_of_k : matrix.lines,
                ends_early && is_k_major ? step.end_of_k : matrix.length);
            start_load_by_lanes<C::loading_lanes>(tiles[step.slot], window);
            if (is_first_warp) reader.start_load(scales[step.slot]);
            ring.full[step.slot].arrive_after_copies();
            ring.full[step.slot].arrive();
          });
      return;
    }
  }
  if (!is_first_warp || (!has_scales && !elect_one())) return;
  Sharers sharers = schedule.template sharers_of<IsB>();
  for_each_step<IsB, Scales>(ring, matrix, scale_matrix, schedule, [&](Step step, auto& reader) {
    Barrier& full = ring.full[step.slot];
    if (sharers.take_turn() && (!has_scales || elect_one())) {
      start_tma_load(tiles[step.slot], matrix, step.box, step.corner, full, sharers.ranks);
    }
    reader.start_load(scales[step.slot]);
    if (has_scales) full.arrive_after_copies();
    full.arrive_expecting(!has_scales || lane_id() == 0 ? step.box.bytes : 0);
  });
}

}  // namespace wavetile::detail::sm90
