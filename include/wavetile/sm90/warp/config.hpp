// Everything about a Hopper kernel that is known at compile time.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/epilogue/recompute.hpp>
#include <wavetile/problem/problem.hpp>
#include <wavetile/sm90/target/rules.hpp>
#include <wavetile/sm90/target/sync.hpp>
#include <wavetile/sm90/warp/shared_tile.hpp>
#include <wavetile/sm90/warp/step_scales.hpp>
#include <wavetile/tile_order/kernel_facts.hpp>

namespace wavetile::detail::sm90 {

/// The caller's own operands, for a kernel that gathers from one or may have to go back to them.
/// One that stores vectors gets the whole problem.
template <class A, class B>
struct GivenOperands {
  A a;
  B b;
};

struct NoGivenOperands {};

/// The problem is what the pre-passes leave of the `Given` one. With `TransposesE`, E is stored
/// transposed.
template <class Choice, class Given, class ProblemType, bool TransposesE = false>
struct Config {
  using Problem = ProblemType;
  using A = typename Problem::A;
  using B = typename Problem::B;

 private:
  // With these types unknown, nvcc would take 128 MB to parse each qualified call below.
  static constexpr ProblemTraits traits = Problem::traits;
  static constexpr ProblemTraits given_traits = Given::traits;
  static constexpr Policy policy = Choice::resolve(Arch::sm90, given_traits).policy;
  static constexpr Route route = route_of(given_traits, hopper);
  static constexpr SharedBudget budget = shared_budget(policy, traits);

 public:
  // Scalars, since nvcc's device code cannot read a constant of class type.
  static constexpr int tile_m = policy.tile.m;
  static constexpr int tile_n = policy.tile.n;
  static constexpr int tile_k = policy.tile.k;
  /// A gated tile has the gate's rows, or columns, and then up's.
  static constexpr int branches_a = branches_of<A>;
  static constexpr int branches_b = branches_of<B>;
  static constexpr int branches = Problem::branches;
  static constexpr int result_m = tile_m / branches_a;
  static constexpr int result_n = tile_n / branches_b;
  static constexpr bool may_pair_neighbours = detail::may_pair_neighbours(traits.b);
  static constexpr bool is_direct = policy.epilogue == Epilogue::direct;
  static constexpr bool transposes_e = TransposesE;
  /// Whether the launch says how many of the tile's columns are used. All is then moved by TMA.
  static constexpr bool narrows = is_narrowing<Choice>;
  static constexpr bool uses_ffma = sm90::uses_ffma(policy, traits);
  static constexpr int products = product_count(policy.math);
  static constexpr bool can_split = Problem::can_split;
  static constexpr bool follows_plan = Problem::follows_plan;
  /// Whether a work may end inside a step, although K goes on.
  static constexpr bool ends_inside_k =
      Problem::group_axis == Axis::k && unit_of_k(1, given_traits) % tile_k != 0;
  /// Whether A is the weights of experts, and B the groups of their tokens.
  static constexpr bool widens_experts = TransposesE && Problem::group_axis == Axis::n;
  static constexpr bool can_add_in_cluster =
      (follows_plan || widens_experts) && (narrows || sm90::can_add_in_cluster(policy, traits));
  static constexpr int loading_lanes = loading_warps(traits) * warp_size;
  static constexpr bool has_promotion = promotes(policy, traits);
  static constexpr int promotion_depth = detail::promotion_depth(
      traits, {route_to(B::traits.type, A::scaling), route_to(B::traits.type, B::scaling)});
  static constexpr bool widens_a = sm90::widens_a(traits);
  static constexpr bool has_teams =
      follows_plan || (!widens_a && !TransposesE && largest_team<Problem>().size() > 1);
  static constexpr bool looks_up_pairs = sm90::looks_up_pairs(policy, traits);
  /// A group of A's rows could begin inside a chunk of them.
  static constexpr bool has_prepacked_scales =
      is_prepacked<A> && !has_squares(A::scaling) && Problem::group_axis != Axis::m;
  static constexpr ScaleUse use_of_a_scales = route_to(B::traits.type, A::scaling).scales;
  static constexpr bool folds_a_scales =
      use_of_a_scales == ScaleUse::folded || use_of_a_scales == ScaleUse::dequantized;
  static constexpr bool uses_dmma = sm90::uses_dmma(traits);
  static constexpr bool stores_vectors = sm90::stores_vectors(traits);
  /// Those that pass through the D subtiles.
  static constexpr int d_count = stores_vectors ? 0 : Problem::d_count;
  static constexpr bool may_recompute = may_need_recomputing(given_traits, route, policy.math);
  static constexpr int fold_exponent = route.fold_exponent();
  static constexpr int excess_exponent = route.excess_exponent();
  static constexpr bool reduces = traits.outputs.reduces();
  static constexpr bool has_full_d = traits.full_d_bytes > 0;
  static constexpr bool has_d_subtiles = sm90::has_d_subtiles(traits);
  static constexpr bool gathers = traits.gathers();
  static constexpr int gathering_warps = sm90::gathering_warps(traits);
  static constexpr int threads = (1 + consumer_count + int{gathers}) * warps_per_group * warp_size;
  static constexpr bool ping_pong = is_ping_pong(policy, traits);
  static constexpr int consumer_m = consumer_tile(policy, traits).m;
  static constexpr int consumer_n = consumer_tile(policy, traits).n;
  static constexpr int row_blocks = consumer_m / block_rows;
  /// Finding groups, and following an index, take the producers more. Few consumers miss those.
  static constexpr bool has_spare_registers =
      consumer_m * consumer_n <= 128 * (has_promotion || gathers || uses_dmma ? 64 : 128);
  static constexpr int fewest_producer_registers = 40;
  static constexpr int producer_registers =
      widens_experts ? 72
      : has_spare_registers && (Problem::group_axis != Axis::none || Problem::has_index)
          ? 56
          : fewest_producer_registers;
  static constexpr int consumer_registers = ((gathers ? 456 : 504) - producer_registers) / 2;
  /// From one of a consumer's blocks of rows to its next.
  static constexpr int block_step = branches_a > 1 ? result_m : block_rows;
  static constexpr int result_blocks = row_blocks / branches_a;
  static constexpr int consumer_result_n = consumer_n / branches_b;
  static constexpr int stages = narrows ? most_narrowed_stages(traits) : budget.stages;
  static constexpr int ring_bytes = narrowed_ring_bytes(policy, traits);
  static constexpr int subtile_columns = budget.subtile_columns;
  /// The subtiles that are computed together, since they hold one block of scales.
  static constexpr int subtiles_per_span = max(traits.outputs.block / subtile_columns, 1);
  static constexpr int d_slots = budget.d_slots;
  static constexpr int e_buffers = budget.e_buffers;

  using Operands = std::conditional_t<
      stores_vectors, Given,
      std::conditional_t<may_recompute || gathers,
                         GivenOperands<typename Given::A, typename Given::B>, NoGivenOperands>>;

  static Operands operands_of([[maybe_unused]] const Given& given) {
    if constexpr (stores_vectors) {
      return given;
    } else if constexpr (may_recompute || gathers) {
      return {given.a, given.b};
    } else {
      return {};
    }
  }

  using TileA = OperandTile<A, tile_m, tile_k>;
  using TileB = OperandTile<B, tile_n, tile_k>;
  /// What one warp stores at a time.
  template <class T>
  using SubtileOf = SharedTile<Unit<T>, transposes_e ? subtile_columns : rows_per_warp,
                               transposes_e ? rows_per_warp : subtile_columns>;

  /// A thread's sums, each block of them in a WarpgroupLayout.
  using Sum = typename Given::Sum;
  using Accumulators = Array<Array<Sum, consumer_n / 2>, row_blocks>;

  WAVETILE_DEVICE static int first_row_of(int consumer) {
    return consumer_m < tile_m ? consumer * consumer_m / branches_a : 0;
  }

  WAVETILE_DEVICE static int first_column_of(int consumer) {
    return consumer_n < tile_n ? consumer * consumer_n : 0;
  }
};

template <class C, bool IsB>
using OperandOf = std::conditional_t<IsB, typename C::B, typename C::A>;
template <class C, bool IsB>
using TileOf = std::conditional_t<IsB, typename C::TileB, typename C::TileA>;

/// An operand's tile in each stage.
template <class Tile>
struct TileRing {
  unsigned char* first;
  std::uint32_t stride;

  WAVETILE_DEVICE Tile& operator[](std::uint32_t slot) const {
    return *reinterpret_cast<Tile*>(first + slot * stride);
  }
};

template <class C>
struct Stages {
  typename C::TileA a[C::stages];
  typename C::TileB b[C::stages];

  static int count(int /*width*/) { return C::stages; }

  template <bool IsB>
  WAVETILE_DEVICE TileRing<TileOf<C, IsB>> of(int /*width*/) {
    return {IsB ? b[0].storage : a[0].storage, sizeof(TileOf<C, IsB>)};
  }
};

/// A stage is A's tile, and as much of B's as its width needs.
template <class C>
  requires C::narrows
struct Stages<C> {
  alignas(1024) unsigned char storage[C::ring_bytes];

  WAVETILE_HOST_DEVICE static std::uint32_t stride(int width) {
    return C::TileA::bytes +
           held_columns(width, C::B::major) * C::tile_k * bytes_of<typename C::B::Element>;
  }

  static int count(int width) { return min<int>(C::ring_bytes / stride(width), C::stages); }

  template <bool IsB>
  WAVETILE_DEVICE TileRing<TileOf<C, IsB>> of(int width) {
    return {storage + (IsB ? C::TileA::bytes : 0), stride(width)};
  }
};

template <class C>
struct StageScales {
  template <Scaling S>
  using OfA = std::conditional_t<C::has_prepacked_scales && S != Scaling::none,
                                 PrepackedScales<S, C::tile_m, C::tile_k>,
                                 StepScales<S, C::tile_m, C::tile_k>>;
  using A = OfA<C::A::scaling>;
  using B = StepScales<C::B::scaling, C::tile_n, C::tile_k>;
  /// Of weights that are widened here. A pre-pass has taken away any others.
  using Zeros = OfA<zeros_of(C::A::scaling)>;

  A a[C::stages];
  B b[C::stages];
  Zeros zeros[has_zeros(C::A::scaling) ? C::stages : 1];
};

}  // namespace wavetile::detail::sm90
