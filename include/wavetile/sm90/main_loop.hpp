// The ring of K steps: producer warps fill it, and consumer warpgroups multiply from it.
#pragma once

#include <cstdint>
#include <wavetile/sm90/config.hpp>
#include <wavetile/sm90/copy.hpp>
#include <wavetile/sm90/copy_by_lanes.hpp>
#include <wavetile/sm90/warp_tile.hpp>

namespace wavetile::detail::sm90 {

template <class C>
struct Stages {
  typename C::TileA a[C::stages];
  typename C::TileB b[C::stages];
};

template <class C>
struct StageBarriers {
  Ring<C::stages> ring;
  /// Whose main loop may run, where consumers take turns.
  Barrier turn[consumer_count];

  WAVETILE_DEVICE void init(const GlobalMatrix& a, const GlobalMatrix& b, Cluster cluster) {
    const int arrivals =
        (a.has_map() ? 1 : 2 * C::loading_lanes) + (b.has_map() ? 1 : 2 * C::loading_lanes);
    constexpr int reading_warps = warps_per_group * (C::ping_pong ? 1 : consumer_count);
    // Loads of B land in every block of the cluster, so a stage is free only when all are done.
    ring.init(arrivals, reading_warps * WarpTile<C>::releasing_lanes * cluster.size);
    for (Barrier& barrier : turn) barrier.init(warps_per_group);
  }
};

/// Which plane of A, or of B, each product of pieces takes. The smallest come first.
template <bool IsB>
WAVETILE_DEVICE std::uint32_t plane_of(int product) {
  return (IsB ? 0x021231U : 0x012213U) >> (4 * product) & 0xf;
}

/// Calls `load(slot, corner, end of K)` for each step of one operand, once its slot is empty.
template <bool IsB, class C, class Load>
WAVETILE_DEVICE void for_each_step(Ring<C::stages>& ring, const GlobalMatrix& matrix,
                                   const Schedule<C>& schedule, Load load) {
  using Operand = std::conditional_t<IsB, typename C::B, typename C::A>;
  using T = typename Operand::Element;
  constexpr bool is_k_major = Operand::major == Major::k;
  RingPosition<C::stages> position;
  schedule.for_each_work([&](const Work& work) {
    Corner corner = matrix.corner(work.batch, IsB ? work.column : work.row,
                                  units_in<T>(work.depth.begin), is_k_major);
    WAVETILE_NO_UNROLL
    for (std::uint32_t left = schedule.steps_of(work); left > 0; left -= C::products) {
      WAVETILE_NO_UNROLL
      for (int product = 0; product < C::products; ++product, position.advance()) {
        const std::uint32_t plane = C::products == 1 ? 0 : plane_of<IsB>(product);
        ring.wait_until_empty(position);
        load(position.slot, Corner{corner.line, corner.element, corner.matrix + plane},
             work.depth.end);
      }
      (is_k_major ? corner.element : corner.line) += units_in<T>(C::tile_k);
    }
  });
}

/// The whole life of the warps that load one operand.
template <bool IsB, class C, class Tile>
WAVETILE_DEVICE void produce(Tile (&tiles)[C::stages], Ring<C::stages>& ring,
                             const GlobalMatrix& matrix, const Schedule<C>& schedule,
                             bool is_first_warp) {
  if (!matrix.has_map()) {
    for_each_step<IsB>(ring, matrix, schedule, [&](std::uint32_t slot, Corner corner, Index end) {
      constexpr bool is_k_major = (IsB ? C::B::major : C::A::major) == Major::k;
      constexpr bool ends_early = C::Problem::group_axis == Axis::k;
      const Patch patch =
          patch_of<Tile>(matrix, corner, ends_early && !is_k_major ? end : matrix.lines,
                         ends_early && is_k_major ? end : matrix.length);
      start_load_by_lanes<C::loading_lanes>(tiles[slot], patch);
      ring.full[slot].arrive_after_copies();
      ring.full[slot].arrive();
    });
  } else if (is_first_warp && elect_one()) {
    for_each_step<IsB>(ring, matrix, schedule,
                       [&](std::uint32_t slot, Corner corner, Index /*end*/) {
                         ring.full[slot].arrive_expecting(matrix.box_bytes);
                         start_tma_load(tiles[slot], matrix, corner, ring.full[slot],
                                        IsB ? schedule.pair() : Cluster{1, 0});
                       });
  }
}

/// A consumer warp's side of the ring.
template <class C>
class MainLoop {
 public:
  WAVETILE_DEVICE MainLoop(const Stages<C>& stages, StageBarriers<C>& barriers,
                           typename WarpTile<C>::WarpMemory& memory,
                           const ParametersOf<C>& parameters, Cluster cluster, int consumer,
                           int warp)
      : stages_(stages),
        barriers_(barriers),
        warp_tile_(parameters, memory, consumer, warp),
        cluster_(cluster),
        consumer_(consumer),
        turn_parity_(consumer == 0 ? 1 : 0),
        is_fed_by_lanes_(!parameters.a.has_map() || !parameters.b.has_map()) {}

  /// Passes over the stages of the other consumer's tile.
  WAVETILE_DEVICE void skip(const Work& work) { position_.skip(Schedule<C>::steps_of(work)); }

  /// Adds this consumer's next product to `sums`.
  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums, const Work& work, Origin part) {
    constexpr int lag = WarpTile<C>::stages_in_flight;
    const std::uint32_t steps = Schedule<C>::steps_of(work);
    warp_tile_.begin(work, part);
    wait_for_turn();
    RingPosition<C::stages> oldest = position_;
    WAVETILE_NO_UNROLL
    for (std::uint32_t step = 0; step < steps; ++step, position_.advance()) {
      warp_tile_.begin_step();
      barriers_.ring.wait_until_full(position_);
      // The lanes cannot fence copies that they do not wait for.
      if (!C::uses_ffma && is_fed_by_lanes_) fence_async_proxy();
      warp_tile_.multiply(sums, stages_.a[position_.slot], stages_.b[position_.slot]);
      warp_tile_.wait_for_earlier();
      if (lag == 0 || step > 0) release(oldest);
    }
    pass_turn();
    warp_tile_.finish(sums);
    if (lag > 0 && steps > 0) release(oldest);
  }

 private:
  WAVETILE_DEVICE void release(RingPosition<C::stages>& position) {
    if (lane_id() < WarpTile<C>::releasing_lanes) {
      Barrier& empty = barriers_.ring.empty[position.slot];
      empty.arrive();
      if (cluster_.size > 1) empty.arrive_in(cluster_.rank ^ 1);
    }
    position.advance();
  }

  // Turns also keep a consumer from looking at a stage a whole lap early, which parity cannot tell.
  WAVETILE_DEVICE void wait_for_turn() {
    if constexpr (C::ping_pong) {
      barriers_.turn[consumer_].wait(turn_parity_);
      turn_parity_ ^= 1;
    }
  }

  WAVETILE_DEVICE void pass_turn() {
    if constexpr (C::ping_pong) {
      __syncwarp();
      if (lane_id() == 0) barriers_.turn[consumer_ ^ 1].arrive();
    }
  }

  const Stages<C>& stages_;
  StageBarriers<C>& barriers_;
  WarpTile<C> warp_tile_;
  RingPosition<C::stages> position_;
  Cluster cluster_;
  int consumer_;
  std::uint32_t turn_parity_;
  bool is_fed_by_lanes_;
};

}  // namespace wavetile::detail::sm90
