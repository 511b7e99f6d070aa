// How Hopper fills in a policy and spends its shared memory, and what it requires.
#pragma once

#include <wavetile/problem/policy.hpp>
#include <wavetile/problem/problem.hpp>
#include <wavetile/problem/route.hpp>
#include <wavetile/runtime/device.hpp>
#include <wavetile/sm90/target/hopper.hpp>
#include <wavetile/sm90/target/messages.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail::sm90 {

inline constexpr int shared_capacity = hopper.lds_bytes;
inline constexpr int consumer_count = 2;
inline constexpr int warps_per_group = 4;

/// The rows of one wgmma, and of one subtile of the epilogue.
inline constexpr int block_rows = 64;
inline constexpr int rows_per_warp = block_rows / warps_per_group;

/// The mode, or `precise` where it would change nothing.
constexpr Math effective_math(Math math, const ProblemTraits& traits) {
  if (math == Math::flush_subnormals) return Math::precise;
  const bool applies = math == Math::fast_accumulate
                           ? route_of(traits, hopper).is_narrow()
                           : traits.a.type == ElementType::fp32 && !traits.gathers();
  return applies ? math : Math::precise;
}

/// The products of terms that stand for one of floats.
WAVETILE_HOST_DEVICE constexpr int product_count(Math math) {
  return math == Math::split_bf16 ? 6 : 1;
}

/// The matrices that stand for an fp32 operand: the high term with its infinities and NaNs, and
/// then the three terms without them. Those would meet zeros in the other products, and give NaN.
inline constexpr int term_planes = 4;

/// Doubles go straight from the lanes to E, and their Ds straight to the lanes.
constexpr bool stores_vectors(const ProblemTraits& traits) {
  return traits.output == ElementType::fp64;
}

constexpr bool has_d_subtiles(const ProblemTraits& traits) {
  return traits.full_d_bytes + traits.vector_ds > 0 && !stores_vectors(traits);
}

/// Without D tensors to load, their warps help to copy an operand that TMA cannot address.
constexpr int loading_warps(const ProblemTraits& traits) { return has_d_subtiles(traits) ? 1 : 2; }

/// A kernel with a source has one more warpgroup, whose warps gather from it.
constexpr int gathering_warps(const ProblemTraits& traits) {
  return warps_per_group / (traits.a.is_gathered && traits.b.is_gathered ? 2 : 1);
}

/// wgmma reads from shared memory only what it multiplies, and FP8, int8 and tf32 only if K-major.
/// So must a matrix be that `is_indexed`.
constexpr OperandTraits after_prepass(const OperandTraits& operand, const OperandRoute& route,
                                      Math math = Math::precise, bool is_indexed = false) {
  const bool needs_k =
      is_quantized(route.multiplied) || math == Math::tf32 || is_indexed || operand.is_indexed;
  return {math == Math::split_bf16 ? ElementType::bf16 : route.multiplied,
          needs_k ? Major::k : operand.major,
          route.scales == ScaleUse::promoted ? without_zeros(operand.scaling) : Scaling::none,
          operand.is_gathered,
          operand.is_indexed,
          operand.branches};
}

constexpr bool needs_prepass(const OperandTraits& operand, const OperandRoute& route,
                             Math math = Math::precise) {
  const OperandTraits prepared = after_prepass(operand, route, math);
  return prepared.type != operand.type || prepared.major != operand.major;
}

/// The rules below are about these traits, which are the kernel's own, and an effective mode.
constexpr ProblemTraits after_prepass(ProblemTraits traits, Math math) {
  const Route route = route_of(traits, hopper);
  traits.a = after_prepass(traits.a, route.a, math);
  traits.b = after_prepass(traits.b, route.b, math);
  return traits;
}

/// Both are fp16, or both bf16, and strided memory with no block scales or gate.
constexpr bool has_plain_halves(const ProblemTraits& traits) {
  return bit_width(traits.a.type) == 16 && traits.b.type == traits.a.type &&
         traits.a.scaling == Scaling::none && traits.b.scaling == Scaling::none &&
         !traits.gathers() && !traits.a.is_indexed && traits.branches() == 1;
}

/// Whether a tile that is cut to fit m can be stored. Two full Ds, or a third matrix of results,
/// would leave too few stages.
constexpr bool can_store_narrowed(const ProblemTraits& traits) {
  const OutputTraits& outputs = traits.outputs;
  const int matrices = outputs.matrices + traits.full_d_bytes / 2;
  return traits.stores && outputs.are_halves && !outputs.sums_rows && outputs.matrices > 0 &&
         matrices <= 2 && traits.full_d_bytes <= 2;
}

constexpr bool uses_ffma(const Policy& policy, const ProblemTraits& traits) {
  return traits.a.type == ElementType::fp32 && policy.math != Math::tf32;
}

constexpr bool uses_dmma(const ProblemTraits& traits) { return traits.a.type == ElementType::fp64; }

/// Whether wgmma sums short runs of K, which the consumer then adds up itself.
constexpr bool promotes(const Policy& policy, const ProblemTraits& traits) {
  const bool has_scales = route_to(traits.b.type, traits.a.scaling).scales == ScaleUse::promoted ||
                          traits.b.scaling != Scaling::none;
  return has_scales || policy.math == Math::split_bf16 ||
         (is_narrow(traits.b.type) && policy.math != Math::fast_accumulate);
}

/// Whether the consumer widens A in its registers. Else wgmma reads it from shared memory as it is.
constexpr bool widens_a(const ProblemTraits& traits) {
  return bit_width(traits.a.type) < bit_width(traits.b.type);
}

/// Whether it looks up pairs of 4-bit weights in a table, which takes fewer instructions. Wide
/// tiles need the bandwidth of shared memory for B.
constexpr bool looks_up_pairs(const Policy& policy, const ProblemTraits& traits) {
  return widens_a(traits) && bit_width(traits.a.type) == 4 &&
         policy.tile.n <= (traits.a.is_prepacked ? 64 : 32) && !promotes(policy, traits);
}

inline constexpr int pair_table_bytes = 32 * 1024;

/// A wgmma must fit in the registers that a block starts with. With four warpgroups those are 128.
constexpr bool is_too_wide(const Shape& tile, const ProblemTraits& traits) {
  return traits.gathers() && tile.n > 192;
}

/// Whether each consumer needs the whole width of a tile: both branches, and whole blocks of
/// scales.
constexpr bool keeps_columns(const ProblemTraits& traits) {
  return traits.b.branches > 1 || traits.outputs.block > 0;
}

/// A block that has several tiles gives them to its consumers in turn, so that one's epilogue hides
/// under the other's main loop. The largest need the registers of both, and promotion, widening and
/// FFMA hide their waits under the other's work.
constexpr bool is_ping_pong(const Policy& policy, const ProblemTraits& traits) {
  const Shape& tile = policy.tile;
  const bool can_split = tile.m % 128 == 0 || (tile.n % 128 == 0 && !keeps_columns(traits));
  const bool has_waits = promotes(policy, traits) || widens_a(traits) ||
                         uses_ffma(policy, traits) || uses_dmma(traits);
  if (!can_split) return true;
  // The warps that gather leave the consumers fewer registers, and some outputs need more.
  const bool is_short = traits.gathers() || traits.outputs.matrices > 1 || traits.branches() > 1;
  return policy.persistent && !has_waits && !is_too_wide(tile, traits) &&
         tile.m * tile.n <= 128 * (is_short ? 128 : 192);
}

/// The part of a tile that one consumer computes.
constexpr Shape consumer_tile(const Policy& policy, const ProblemTraits& traits) {
  const Shape& tile = policy.tile;
  if (is_ping_pong(policy, traits)) return tile;
  // An FFMA thread has an eighth of its consumer's columns, but only a sixteenth of the rows.
  const bool keeps_rows =
      uses_ffma(policy, traits) && tile.m <= tile.n && tile.n % 128 == 0 && !keeps_columns(traits);
  if (tile.m % (consumer_count * block_rows) == 0 && !keeps_rows && !is_too_wide(tile, traits)) {
    return {tile.m / consumer_count, tile.n, tile.k};
  }
  return {tile.m, tile.n / consumer_count, tile.k};
}

/// FFMA's sums pass through shared memory into wgmma's layout, this many columns at a time.
inline constexpr int ffma_strip_columns = 32;

constexpr int stage_bytes(const Policy& policy, const ProblemTraits& traits) {
  return policy.tile.m * bytes_in(policy.tile.k, traits.a.type) +
         policy.tile.n * bytes_in(policy.tile.k, traits.b.type);
}

/// The rows for which a stage holds one scale. Tiles may begin in the middle of a square block.
WAVETILE_HOST_DEVICE constexpr int scale_spacing(Scaling scaling) {
  return scale_rows(scaling) == 1 ? 1 : block_rows;
}

/// Whether a stage holds a row's scales side by side, as bytes. Any others each come in the word
/// that holds them.
WAVETILE_HOST_DEVICE constexpr bool packs_scales(Scaling scaling) {
  return bit_width(scale_type(scaling)) == 8 && scale_depth(scaling) <= mx_block;
}

/// The bytes of a row's scales that one copy can bring. Each costs the same, since the rows lie far
/// apart.
WAVETILE_HOST_DEVICE constexpr int widest_scale_copy(int tile_k, Scaling scaling) {
  return packs_scales(scaling) && ceil_div(tile_k, scale_depth(scaling)) % 8 == 0 ? 8 : 4;
}

/// Whole words for each row, a byte for the place of each scale that does not fill its word, and a
/// counter that is padded to the width of a copy.
constexpr int stage_scale_bytes(int rows, int tile_k, Scaling scaling) {
  if (scaling == Scaling::none) return 1;
  const int blocks = ceil_div(tile_k, scale_depth(scaling));
  const int words = (packs_scales(scaling) ? 0 : blocks) +
                    (scale_type(scaling) == ElementType::fp32 ? 0 : ceil_div(blocks, 4));
  return 4 * ceil_div(rows, scale_spacing(scaling)) * words + widest_scale_copy(tile_k, scaling);
}

/// Of all that a stage holds beside the elements.
constexpr int stage_scale_bytes(const Shape& tile, const ProblemTraits& traits) {
  const Scaling zeros = zeros_of(traits.a.scaling);
  return stage_scale_bytes(tile.m, tile.k, traits.a.scaling) +
         stage_scale_bytes(tile.n, tile.k, traits.b.scaling) +
         (zeros == Scaling::none ? 0 : stage_scale_bytes(tile.m, tile.k, zeros));
}

/// In a kernel that narrows its tile. Each has room for its scales, whether it is used or not.
constexpr int most_narrowed_stages(const ProblemTraits& traits) {
  return traits.a.scaling == Scaling::none ? 16 : 10;
}

/// Of B, in a tile that is narrowed to `width`. Panels along N come whole.
WAVETILE_HOST_DEVICE constexpr int held_columns(int width, Major major) {
  return major == Major::k ? width : round_up(width, 64);
}

/// Whether the epilogue reads two matrices of 16 bits and writes two, as for a gate's gradient.
constexpr bool maps_pair_to_pair(const ProblemTraits& traits) {
  return traits.full_d_bytes == 4 && traits.outputs.matrices == 2 && traits.outputs.are_halves;
}

struct SharedBudget {
  int subtile_columns;  ///< The epilogue works through a tile in subtiles of 64 rows and this
                        ///< width.
  int d_slots;          ///< Subtiles of D tensors that can wait for each consumer.
  int stages;           ///< K steps in the ring: as many as the epilogue leaves room for.
  int e_buffers;        ///< For each warp: two for each output, unless the ring is left short.
  int ring_bytes;       ///< The room for stages.
};

constexpr SharedBudget shared_budget(const Policy& policy, const ProblemTraits& traits) {
  constexpr int kib = 1024;
  const int e_bytes = size_of(traits.output);
  // Wide subtiles pay as long as two of them can be in flight.
  const bool is_wide = e_bytes <= 2 && traits.full_d_bytes <= 4;
  const int columns = power_of_two_in(traits.results_in(policy.tile).n, is_wide ? 64 : 32);
  const int subtile = block_rows * columns;
  const int vector_bytes = block_rows * bytes_of<float>;

  const int affordable_slots = traits.full_d_bytes > 0
                                   ? 32 * kib / (subtile * traits.full_d_bytes)
                                   : kib / (vector_bytes * max(traits.vector_ds, 1));
  const int slots = min(max(affordable_slots, 1), 4);

  // Tiles are aligned to 1 KiB, which pads a warp's rows of E, and vectors before a full D.
  const int e_buffer = warps_per_group * max(rows_per_warp * columns * e_bytes, kib);
  const bool is_staged = policy.epilogue != Epilogue::direct && traits.outputs.matrices > 0;
  const int e_each = is_staged ? consumer_count * e_buffer : kib;
  const int vector_total = consumer_count * slots * vector_bytes;
  const int d_total =
      consumer_count * slots * subtile * traits.full_d_bytes +
      (traits.full_d_bytes > 0 ? (traits.vector_ds + traits.scalar_ds) * round_up(vector_total, kib)
                               : traits.vector_ds * vector_total + traits.scalar_ds * 16);
  // Widening may need a queue of works.
  const int barriers = widens_a(traits) ? kib : kib / 2;
  const int strips = uses_ffma(policy, traits)
                         ? consumer_count * block_rows * ffma_strip_columns * bytes_of<float>
                         : 0;
  const int table = looks_up_pairs(policy, traits) ? pair_table_bytes : 0;
  const int room = shared_capacity - barriers - strips - table -
                   (stores_vectors(traits) ? 0 : round_up(d_total, kib));
  const int stage = stage_bytes(policy, traits) + stage_scale_bytes(policy.tile, traits);
  const auto stages_with = [&](int e_buffers) {
    return min((room - e_buffers * e_each) / stage, 12);
  };
  // A hidden epilogue has the time to wait for each store.
  const int wanted = is_ping_pong(policy, traits) ? 5 : 4;
  int e_buffers = is_staged ? 2 * traits.outputs.matrices : 2;
  while (stages_with(e_buffers) < min(wanted, stages_with(1))) --e_buffers;
  return {columns, slots, stages_with(e_buffers), e_buffers,
          (room - e_buffers * e_each) / kib * kib};
}

/// What is left for the elements of a kernel that narrows its tile.
constexpr int narrowed_ring_bytes(const Policy& policy, const ProblemTraits& traits) {
  const int scales = traits.a.scaling == Scaling::none ? 0 : stage_scale_bytes(policy.tile, traits);
  return shared_budget(policy, traits).ring_bytes -
         round_up(most_narrowed_stages(traits) * scales, 1024);
}

/// The blocks of a cluster send each other their warps' sums, into the memory of the ring. This is
/// how many may do so.
constexpr int cluster_ways(const Shape& tile, bool alternates, int ring_bytes) {
  const int warps = warps_per_group * (alternates ? 1 : consumer_count);
  const int share_bytes = tile.m * tile.n / warps * bytes_of<float>;
  int ways = 1;
  while (ways < max_cluster && ways * ceil_div(warps, ways + 1) * share_bytes <= ring_bytes) ++ways;
  return ways;
}

constexpr bool can_add_in_cluster(const Policy& policy, const ProblemTraits& traits) {
  const int ring_bytes = shared_budget(policy, traits).stages * stage_bytes(policy, traits);
  return !uses_dmma(traits) &&
         cluster_ways(policy.tile, is_ping_pong(policy, traits), ring_bytes) == max_cluster;
}

/// Fills in every automatic field. Those that describe waves have no effect here, and are cleared.
constexpr Policy completed(Policy policy, const ProblemTraits& traits) {
  choose_if_automatic(policy.tile.m, 128);
  choose_if_automatic(policy.tile.n, max(128, traits.least_tile_n()));
  choose_if_automatic(policy.tile.k, 128 / size_of(traits.b.type));
  policy.warps = {};
  policy.warp_tile = {};
  policy.scheduler = Scheduler::automatic;
  policy.pipeline = Pipeline::compv4;
  if (!traits.stores || stores_vectors(traits)) policy.epilogue = Epilogue::direct;
  choose_if_automatic(policy.epilogue, Epilogue::cshuffle);
  choose_if_automatic(policy.persistent, Toggle(true));
  return policy;
}

/// FP8 is always K-major, so its tiles need not be whole panels wide, unless blocks of scales are.
constexpr bool has_128_by_160(const ProblemTraits& traits) {
  return is_narrow(traits.b.type) && traits.a.scaling == Scaling::none &&
         traits.b.scaling == Scaling::none && traits.outputs.is_plain;
}

/// How deep the runs are that a kernel adds up apart, or 0 if it adds all of K to one sum. That is
/// all that its tile changes of a result.
constexpr int run_depth(const Policy& policy, const ProblemTraits& traits) {
  return promotes(policy, traits) ? min(policy.tile.k, float_block) : 0;
}

/// The first rule that a resolved policy breaks. It and `traits` are as the caller sees them.
constexpr Rule broken_rule(const Policy& policy, const ProblemTraits& traits, Layout e_layout) {
  const Shape& tile = policy.tile;
  if (const Rule rule = broken_depth_rule(tile.k, traits)) return rule;
  const Shape own = oriented(policy, e_layout).tile;
  if (own.m != 128 || own.n != 160 || !has_128_by_160(traits)) {
    if (tile.m % 64 != 0 || tile.m > 256) return rules::tile_m;
    if (tile.n % 64 != 0 || tile.n > 256) return rules::tile_n;
  }
  if (traits.b.branches > 1 && tile.n % 128 != 0) return rules::gated_tile_n;
  if (tile.n % traits.least_tile_n() != 0) return rules::quantized_tile_n;
  if (keeps_columns(traits) && is_too_wide(tile, traits)) return rules::source_tile_n;
  if (policy.epilogue == Epilogue::direct && traits.outputs.has_packed) return rules::direct_output;
  if (tile.k > 256) return rules::tile_k;
  if (tile.m * tile.n > 128 * 256) return rules::tile_area;
  if (uses_dmma(traits) && (tile.m * tile.n > 128 * 128 || tile.k % 16 != 0))
    return rules::double_tile;
  if (shared_budget(policy, traits).stages < 2) return rules::shared_size;
  return {};
}

/// `e_layout` is the caller's, and `traits` are from before the pre-passes.
constexpr Resolution resolve(const Policy& given, Layout e_layout, const ProblemTraits& traits) {
  if (const Rule rule = broken_range_rule(given)) return {given, rule};
  Policy policy = oriented(given, e_layout);
  policy.math = effective_math(given.math, traits);
  const ProblemTraits prepared = after_prepass(traits, policy.math);
  policy = completed(policy, prepared);
  return {policy, broken_rule(oriented(policy, e_layout), oriented(prepared, e_layout), e_layout)};
}

}  // namespace wavetile::detail::sm90
