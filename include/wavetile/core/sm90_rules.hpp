// How Hopper fills in a policy and spends its shared memory, and what it requires.
#pragma once

#include <wavetile/core/policy.hpp>
#include <wavetile/core/problem.hpp>
#include <wavetile/core/rule.hpp>
#include <wavetile/core/utility.hpp>

namespace wavetile::detail::sm90 {

inline constexpr int shared_capacity = 227 * 1024;
inline constexpr int consumer_count = 2;
inline constexpr int warps_per_group = 4;

/// The rows of one wgmma, and of one slab of the epilogue.
inline constexpr int block_rows = 64;
inline constexpr int rows_per_warp = block_rows / warps_per_group;

/// Small tiles go to the consumers in turn, so that one's epilogue hides under the other's main
/// loop. Larger ones need the registers of both.
constexpr bool is_ping_pong(const Shape& tile) { return tile.m * tile.n <= 128 * 128; }

/// The part of a tile that one consumer computes.
constexpr Shape consumer_tile(const Shape& tile) {
  if (is_ping_pong(tile)) return tile;
  if (tile.m % (consumer_count * block_rows) == 0) return {tile.m / consumer_count, tile.n, tile.k};
  return {tile.m, tile.n / consumer_count, tile.k};
}

struct SharedBudget {
  int slab_columns;  ///< The epilogue works through a tile in slabs of 64 rows and this width.
  int d_slots;       ///< Slabs of D tensors that can wait for each consumer.
  int stages;        ///< K steps in the ring: as many as the epilogue leaves room for.
};

constexpr SharedBudget shared_budget(const Policy& policy, const ProblemTraits& traits) {
  constexpr int kib = 1024;
  const int e_bytes = size_of(traits.output);
  const int columns = e_bytes == 2 && traits.full_d_bytes <= 4 ? 64 : 32;
  const int slab = block_rows * columns;
  const int vector_bytes = block_rows * bytes_of<float>;

  const int affordable_slots = traits.full_d_bytes > 0
                                   ? 32 * kib / (slab * traits.full_d_bytes)
                                   : kib / (vector_bytes * max(traits.broadcast_ds, 1));
  const int slots = min(max(affordable_slots, 1), 4);

  const int e_total =
      policy.epilogue == Epilogue::direct ? kib : consumer_count * 2 * slab * e_bytes;
  const int d_total = consumer_count * slots * slab * traits.full_d_bytes +
                      traits.broadcast_ds * round_up(consumer_count * slots * vector_bytes, kib);
  const int barriers = kib;
  const int stage = (policy.tile.m + policy.tile.n) * policy.tile.k * size_of(traits.input);
  return {columns, slots, min((shared_capacity - barriers - e_total - d_total) / stage, 8)};
}

/// Fills in every automatic field. Those that describe waves have no effect here, and are cleared.
constexpr Policy resolve(Policy policy, ElementType input) {
  choose_if_automatic(policy.tile.m, 128);
  choose_if_automatic(policy.tile.n, 128);
  choose_if_automatic(policy.tile.k, 128 / size_of(input));
  policy.warps = {};
  policy.warp_tile = {};
  policy.scheduler = Scheduler::automatic;
  choose_if_automatic(policy.pipeline, Pipeline::compv4);
  choose_if_automatic(policy.epilogue, Epilogue::cshuffle);
  choose_if_automatic(policy.persistent, Toggle(true));
  return policy;
}

/// The first rule that a resolved policy breaks.
constexpr Rule broken_rule(const Policy& policy, const ProblemTraits& traits) {
  const Shape& tile = policy.tile;
  if (tile.k * size_of(traits.input) % 32 != 0) return Rule::tile_k_bytes;
  if (tile.m % 64 != 0 || tile.m > 256) return Rule::sm90_tile_m;
  if (tile.n % 64 != 0 || tile.n > 256) return Rule::sm90_tile_n;
  if (tile.k > 256) return Rule::sm90_tile_k;
  if (tile.m * tile.n > 128 * 256) return Rule::sm90_tile_area;
  if (shared_budget(policy, traits).stages < 2) return Rule::sm90_shared_size;
  return Rule::none;
}

}  // namespace wavetile::detail::sm90
