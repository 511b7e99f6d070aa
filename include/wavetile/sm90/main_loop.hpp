// The ring of K steps: producer warps fill it, and consumer warpgroups multiply from it.
#pragma once

#include <cstdint>
#include <wavetile/sm90/config.hpp>
#include <wavetile/sm90/copy.hpp>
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
    const int loading_lanes = (a.has_map ? 1 : warp_size) + (b.has_map ? 1 : warp_size);
    constexpr int reading_warps = warps_per_group * (C::ping_pong ? 1 : consumer_count);
    // Loads of B land in every block of the cluster, so a stage is free only when all are done.
    ring.init(loading_lanes, reading_warps * WarpTile<C>::releasing_lanes * cluster.size);
    for (Barrier& barrier : turn) barrier.init(warps_per_group);
  }
};

/// One warp's whole life: it loads one operand, for every step of every tile.
template <Major M, class C, class Tile>
WAVETILE_DEVICE void produce(Tile (&tiles)[C::stages], Ring<C::stages>& ring,
                             const GlobalMatrix& matrix, Index Origin::* first_row,
                             const Schedule<C>& schedule, std::uint32_t k_steps, Cluster sharers) {
  const auto for_each_step = [&](auto load) {
    RingPosition<C::stages> position;
    for (std::uint32_t round = 0; round < schedule.rounds(); ++round) {
      const Index row = schedule.tile(round).*first_row;
      WAVETILE_NO_UNROLL
      for (std::uint32_t step = 0; step < k_steps; ++step, position.advance()) {
        ring.wait_until_empty(position);
        load(tiles[position.slot], ring.full[position.slot],
             Corner::of(row, Index{step} * (M == Major::k ? Tile::length : Tile::lines),
                        M == Major::k));
      }
    }
  };

  if (!matrix.has_map) {
    for_each_step([&](Tile& tile, Barrier& full, Corner corner) {
      load_by_lanes(tile, matrix, corner);
      full.arrive();
    });
  } else if (elect_one()) {
    for_each_step([&](Tile& tile, Barrier& full, Corner corner) {
      full.arrive_expecting(Tile::bytes);
      start_tma_load(tile, matrix, corner, full, sharers);
    });
  }
}

/// A consumer warp's side of the ring.
template <class C>
class MainLoop {
 public:
  WAVETILE_DEVICE MainLoop(const Stages<C>& stages, StageBarriers<C>& barriers,
                           const ParametersOf<C>& parameters, Cluster cluster, int consumer,
                           int warp)
      : stages_(stages),
        barriers_(barriers),
        warp_tile_(parameters, consumer, warp),
        cluster_(cluster),
        consumer_(consumer),
        k_steps_(parameters.k_steps),
        turn_parity_(consumer == 0 ? 1 : 0) {
    if (C::ping_pong && consumer == 1) position_.skip(k_steps_);
  }

  /// Adds this consumer's next product to `sums`.
  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums, Origin part) {
    constexpr int lag = WarpTile<C>::stages_in_flight;
    warp_tile_.begin(part);
    wait_for_turn();
    RingPosition<C::stages> oldest = position_;
    WAVETILE_NO_UNROLL
    for (std::uint32_t step = 0; step < k_steps_; ++step, position_.advance()) {
      warp_tile_.begin_step();
      barriers_.ring.wait_until_full(position_);
      warp_tile_.multiply(sums, stages_.a[position_.slot], stages_.b[position_.slot]);
      warp_tile_.wait_for_earlier();
      if (lag == 0 || step > 0) release(oldest);
    }
    pass_turn();
    warp_tile_.finish(sums);
    if (lag > 0 && k_steps_ > 0) release(oldest);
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
      position_.skip(k_steps_);
    }
  }

  const Stages<C>& stages_;
  StageBarriers<C>& barriers_;
  WarpTile<C> warp_tile_;
  RingPosition<C::stages> position_;
  Cluster cluster_;
  int consumer_;
  std::uint32_t k_steps_;
  std::uint32_t turn_parity_;
};

}  // namespace wavetile::detail::sm90
