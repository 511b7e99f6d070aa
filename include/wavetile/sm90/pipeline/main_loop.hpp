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

  WAVETILE_DEVICE void init(const ParametersOf<C>& parameters, int team_size) {
    const int arrivals = arrivals_for<C, typename C::A>(parameters.a.has_maps()) +
                         arrivals_for<C, typename C::B>(parameters.b.has_maps());
    constexpr int readers = C::ping_pong ? 1 : consumer_count;
    // Shared loads land in other blocks of the team, so a stage is free only when all are done.
    const int each =
        WarpTile<C>::has_plain_reads ? warps_per_group * (team_size + warp_size) : team_size;
    ring.init(arrivals, readers * each);
    for (Barrier& barrier : order) barrier.init(warps_per_group);
  }
};

/// A consumer warp's side of the ring.
template <class C>
class MainLoop {
 public:
  WAVETILE_DEVICE MainLoop(const Stages<C>& stages, const StageScales<C>& scales,
                           StageBarriers<C>& barriers, typename WarpTile<C>::Memory& memory,
                           const ParametersOf<C>& parameters, const Schedule<C>& schedule,
                           int consumer, int warp)
      : barriers_(barriers),
        warp_tile_(stages, scales, memory, consumer, warp),
        position_(schedule.ring_start()),
        first_empty_(first_empty_for_lane(barriers, schedule, warp)),
        consumer_(consumer),
        order_phase_(consumer == 0 ? 1 : 0),
        is_fed_by_lanes_(!C::narrows && (!parameters.a.has_maps() || !parameters.b.has_maps())) {
    if constexpr (C::narrows) {
      warp_tile_.narrow_to(schedule.width());
      position_.slots = kept(position_.slots);
    }
  }

  /// Passes over the stages of the other consumer's tile.
  WAVETILE_DEVICE void skip(const Work& work) { position_.skip(Schedule<C>::steps_of(work)); }

  /// Adds this consumer's next product to `sums`. Calls `meanwhile` a few steps in, if at all.
  template <class Meanwhile>
  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums, const Work& work,
                                Meanwhile meanwhile) {
    const std::uint32_t steps = Schedule<C>::steps_of(work);
    wait_for_tensor_cores();
    std::uint32_t previous = no_slot;
    if (steps > 0) acquire();
    WAVETILE_NO_UNROLL
    for (std::uint32_t left = steps; left > 0; --left) {
      // The tile calls these where its multiplies hide them.
      const auto release_oldest = [&] {
        release(WarpTile<C>::releases_late ? previous : position_.slot);
      };
      const auto acquire_next = [&] {
        previous = position_.slot;
        position_.advance();
        if (left > 1) acquire();
      };
      if (steps - left == min(steps - 1, 3)) meanwhile();
      warp_tile_.multiply(sums, position_.slot, release_oldest, acquire_next);
    }
    hand_over_tensor_cores();
    warp_tile_.finish(sums);
    if (WarpTile<C>::releases_late) release(previous);
  }

 private:
  static constexpr std::uint32_t no_slot = ~0U;

  /// A wgmma ends for its whole warpgroup, so one thread of that tells each block of the team.
  /// Plain reads need one of each warp. The address is 0 in the other threads.
  WAVETILE_DEVICE static std::uint32_t first_empty_for_lane(const StageBarriers<C>& barriers,
                                                            const Schedule<C>& schedule, int warp) {
    const int member =
        WarpTile<C>::has_plain_reads ? lane_id() : lane_id() * warps_per_group + warp;
    const int last = schedule.team_size() - 1;
    const std::uint32_t address =
        in_block(barriers.ring.empty[0].address(), schedule.rank_of_teammate(min(member, last)));
    return kept(member <= last ? address : 0);
  }

  WAVETILE_DEVICE void acquire() {
    barriers_.ring.wait_until_full(position_);
    // The lanes cannot fence copies that they do not wait for.
    if (!C::uses_ffma && !C::uses_dmma && is_fed_by_lanes_) fence_async_proxy();
  }

  WAVETILE_DEVICE void release(std::uint32_t slot) {
    if constexpr (WarpTile<C>::has_plain_reads) {
      if (slot != no_slot) barriers_.ring.empty[slot].arrive();
      __syncwarp();
    }
    if (slot != no_slot && first_empty_ != 0) {
      Barrier::arrive_at(first_empty_ + slot * sizeof(Barrier));
    }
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
  std::uint32_t first_empty_;
  int consumer_;
  std::uint32_t order_phase_;
  bool is_fed_by_lanes_;
};

}  // namespace wavetile::detail::sm90
