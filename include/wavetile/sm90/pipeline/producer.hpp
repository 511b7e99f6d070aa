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
  if (!matrix.has_map()) return 2 * C::loading_lanes;
  return Operand::scaling == Scaling::none ? 1 : 2 * warp_size;
}

/// Which plane of A, or of B, each product of terms takes. The smallest come first.
template <bool IsB>
WAVETILE_DEVICE std::uint32_t plane_of(int product) {
  return (IsB ? 0x021231U : 0x012213U) >> (4 * product) & 0xf;
}

/// Calls `load(slot, corner, end of K, scale reader)` for each step of one operand, once its slot
/// is empty.
template <bool IsB, class Scales, class C, class Load>
WAVETILE_DEVICE void for_each_step(Ring<C::stages>& ring, const GlobalMatrix& matrix,
                                   const ScaleMatrix& scale_matrix, const Schedule<C>& schedule,
                                   Load load) {
  using Operand = std::conditional_t<IsB, typename C::B, typename C::A>;
  using T = typename Operand::Element;
  constexpr bool is_k_major = Operand::major == Major::k;
  RingPosition<C::stages> position;
  schedule.for_each_work([&](const Work& work) {
    Corner corner = matrix.corner(work.batch, IsB ? work.column : work.row,
                                  units_in<T>(work.depth.begin), is_k_major);
    ScaleReader<Scales> reader(scale_matrix, work, IsB ? work.column : work.row);
    WAVETILE_NO_UNROLL
    for (std::uint32_t left = schedule.steps_of(work); left > 0; left -= C::products) {
      WAVETILE_NO_UNROLL
      for (int product = 0; product < C::products; ++product, position.advance()) {
        const std::uint32_t plane = C::products == 1 ? 0 : plane_of<IsB>(product);
        ring.wait_until_empty(position);
        load(position.slot, Corner{corner.line, corner.element, corner.matrix + plane},
             work.depth.end, reader);
      }
      (is_k_major ? corner.element : corner.line) += units_in<T>(C::tile_k);
    }
  });
}

/// Keeps memory busy while the kernel in front ends, with the start of a streamed operand.
template <bool IsB, class C>
WAVETILE_DEVICE void prefetch_first_steps(const GlobalMatrix& matrix, const Schedule<C>& schedule) {
  using Operand = std::conditional_t<IsB, typename C::B, typename C::A>;
  using Tile = std::conditional_t<IsB, typename C::TileB, typename C::TileA>;
  using T = typename Operand::Element;
  constexpr bool is_k_major = Operand::major == Major::k;
  // A kernel that widens is not short of memory, and its first loads would queue behind these.
  constexpr std::uint32_t steps = ceil_div((C::widens_a ? 16 : 48) * 1024, Tile::bytes);
  if (C::products > 1 || !matrix.is_streamed || !matrix.has_map()) return;
  schedule.with_first_work([&](const Work& work) {
    Corner corner = matrix.corner(work.batch, IsB ? work.column : work.row,
                                  units_in<T>(work.depth.begin), is_k_major);
    WAVETILE_NO_UNROLL
    for (std::uint32_t left = min(steps, schedule.steps_of(work)); left > 0; --left) {
      if (elect_one()) prefetch_tile<Tile>(matrix, corner, schedule.template sharers_of<IsB>());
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
}

/// The same for a strided operand.
template <bool IsB, class C, class Tile, class Scales>
WAVETILE_DEVICE void produce(Tile (&tiles)[C::stages], Scales (&scales)[C::stages],
                             Ring<C::stages>& ring, const GlobalMatrix& matrix,
                             const ScaleMatrix& scale_matrix, const Schedule<C>& schedule,
                             bool is_first_warp) {
  using Operand = std::conditional_t<IsB, typename C::B, typename C::A>;
  constexpr bool is_k_major = Operand::major == Major::k;
  constexpr bool has_scales = Operand::scaling != Scaling::none;
  if (!matrix.has_map()) {
    for_each_step<IsB, Scales>(ring, matrix, scale_matrix, schedule,
                               [&](std::uint32_t slot, Corner corner, Index end, auto& reader) {
                                 constexpr bool ends_early = C::Problem::group_axis == Axis::k;
                                 const Window window = window_of<Tile>(
                                     matrix, corner, ends_early && !is_k_major ? end : matrix.lines,
                                     ends_early && is_k_major ? end : matrix.length);
                                 start_load_by_lanes<C::loading_lanes>(tiles[slot], window);
                                 if (is_first_warp) reader.start_load(scales[slot]);
                                 ring.full[slot].arrive_after_copies();
                                 ring.full[slot].arrive();
                               });
  } else if (is_first_warp && (has_scales || elect_one())) {
    for_each_step<IsB, Scales>(
        ring, matrix, scale_matrix, schedule,
        [&](std::uint32_t slot, Corner corner, Index /*end*/, auto& reader) {
          Barrier& full = ring.full[slot];
          if (!has_scales || elect_one()) {
            start_tma_load(tiles[slot], matrix, corner, full, schedule.template sharers_of<IsB>());
          }
          reader.start_load(scales[slot]);
          if (has_scales) full.arrive_after_copies();
          full.arrive_expecting(!has_scales || lane_id() == 0 ? matrix.box_bytes : 0);
        });
  }
}

}  // namespace wavetile::detail::sm90
