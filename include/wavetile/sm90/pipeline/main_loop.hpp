// The ring of K steps, from which the consumer warpgroups multiply.
#pragma once

#include <cstdint>
#include <wavetile/sm90/pipeline/parameters.hpp>
#include <wavetile/sm90/pipeline/producer.hpp>
#include <wavetile/sm90/warp/warp_tile.hpp>

namespace wavetile::detail::sm90 {

template <class C>
struct StageBarriers {
  Ring<C::stages> ring;
  /// Whose main loop may run, where consumers take turns.
  Barrier order[consumer_count];

  WAVETILE_DEVICE void init(const GlobalMatrix& a, const GlobalMatrix& b, Pair pair) {
    const int arrivals = arrivals_for<C, typename C::A>(a) + arrivals_for<C, typename C::B>(b);
    constexpr int reading_warps = warps_per_group * (C::ping_pong ? 1 : consumer_count);
    // Shared loads land in both blocks of a pair, so a stage is free only when both are done.
    ring.init(arrivals, reading_warps * WarpTile<C>::releasing_lanes * pair.size());
    for (Barrier& barrier : order) barrier.init(warps_per_group);
  }
};

/// A consumer warp's side of the ring.
template <class C>
class MainLoop {
 public:
  WAVETILE_DEVICE MainLoop(const Stages<C>& stages, const StageScales<C>& scales,
                           StageBarriers<C>& barriers, typename WarpTile<C>::Memory& memory,
                           const ParametersOf<C>& parameters, Pair pair, int consumer, int warp)
      : barriers_(barriers),
        warp_tile_(stages, scales, memory, consumer, warp),
        pair_(pair),
        consumer_(consumer),
        order_phase_(consumer == 0 ? 1 : 0),
        is_fed_by_lanes_(!parameters.a.has_map() || !parameters.b.has_map()) {}

  /// Passes over the stages of the other consumer's tile.
  WAVETILE_DEVICE void skip(const Work& work) { position_.skip(Schedule<C>::steps_of(work)); }

  /// Adds this consumer's next product to `sums`. Calls `meanwhile` a few steps in, if at all.
  template <class Meanwhile>
  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums, const Work& work,
                                Meanwhile meanwhile) {
    const std::uint32_t steps = Schedule<C>::steps_of(work);
    wait_for_tensor_cores();
    RingPosition<C::stages> oldest = position_;
    if (steps > 0) acquire();
    WAVETILE_NO_UNROLL
    for (std::uint32_t step = 0; step < steps; ++step) {
      // The tile calls these where its multiplies hide them.
      const auto release_oldest = [&] {
        if (!WarpTile<C>::releases_late || step > 0) release(oldest);
      };
      const auto acquire_next = [&] {
        position_.advance();
        if (step + 1 < steps) acquire();
      };
      if (step == min(steps - 1, 3)) meanwhile();
      warp_tile_.multiply(sums, position_.slot, release_oldest, acquire_next);
    }
    hand_over_tensor_cores();
    warp_tile_.finish(sums);
    if (WarpTile<C>::releases_late && steps > 0) release(oldest);
  }

 private:
  WAVETILE_DEVICE void acquire() {
    barriers_.ring.wait_until_full(position_);
    // The lanes cannot fence copies that they do not wait for.
    if (!C::uses_ffma && is_fed_by_lanes_) fence_async_proxy();
  }

  WAVETILE_DEVICE void release(RingPosition<C::stages>& position) {
    if (lane_id() < WarpTile<C>::releasing_lanes) {
      Barrier& empty = barriers_.ring.empty[position.slot];
      empty.arrive();
      if (pair_.exists) empty.arrive_in(Pair::partner());
    }
    position.advance();
  }

  // That order also keeps a consumer from looking at a stage a whole phase early, which parity
  // cannot tell.
  WAVETILE_DEVICE void wait_for_tensor_cores() {
    if constexpr (C::ping_pong) {
      barriers_.order[consumer_].wait(order_phase_);
      order_phase_ ^= 1;
    }
  }

  WAVETILE_DEVICE void hand_over_tensor_cores() {
    if constexpr (C::ping_pong) {
      __syncwarp();
      if (lane_id() == 0) barriers_.order[consumer_ ^ 1].arrive();
    }
  }

  StageBarriers<C>& barriers_;
  WarpTile<C> warp_tile_;
  RingPosition<C::stages> position_;
  Pair pair_;
  int consumer_;
  std::uint32_t order_phase_;
  bool is_fed_by_lanes_;
};

}  // namespace wavetile::detail::sm90
