// Everything about a gfx9 kernel that is known at compile time.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/target/rules.hpp>
#include <wavetile/gfx9/target/wave.hpp>
#include <wavetile/gfx9/warp/instructions.hpp>
#include <wavetile/problem/main_loop.hpp>
#include <wavetile/problem/prepacked.hpp>
#include <wavetile/problem/problem.hpp>

namespace wavetile::detail::gfx9 {

/// How A and B leave global memory.
enum class Access : std::uint8_t {
  wide,         ///< Buffer loads of up to 16 bytes, which need no further work.
  unaligned,    ///< At any address, with any extents and leading dimension.
  last_resort,  ///< Single elements, for what an unaligned kernel's dwords cannot reach.
};

/// A variable, since the compiler would evaluate each call anew. The host's pass has none.
template <class Choice, class Problem, Arch Target>
inline constexpr Resolution resolved =
    Target == Arch::sm90 ? Resolution{} : Choice::resolve(Target, Problem::traits);

/// A tile is made of square blocks, each the result of one matrix instruction. Waves take warp
/// tiles in turn along m and n, and every lane holds runs of four neighbours in a row of E. Waves
/// along k each take a share of every K step, and the epilogue adds up their sums. A shortcut is a
/// load that goes straight to LDS, or past it.
template <class Choice, class ProblemType, Arch Target, bool HasShortcut = false>
struct Config {
  using Problem = ProblemType;
  using Loop = typename Choice::Loop;

  static constexpr Chip chip = chip_of(Target, Problem::traits);
  static constexpr Policy policy = resolved<Choice, Problem, Target>.policy;
  static constexpr Shape tile = policy.tile;
  static constexpr Shape warps = policy.warps;
  static constexpr Shape warp_tile = policy.warp_tile;
  static constexpr int threads = wave_count(policy) * wave_size;

  static constexpr Route route = route_of(Problem::traits, chip);
  static constexpr bool is_async = HasShortcut && policy.pipeline == Pipeline::async;
  static constexpr bool is_split = policy.math == Math::split_bf16;
  static constexpr int staged_steps = gfx9::staged_steps(policy, chip, route);
  static constexpr int stages = max(Loop::stages, lds_buffers(policy));
  static constexpr bool skips_lds = HasShortcut && std::is_same_v<Loop, Pipelined<>> &&
                                    gfx9::skips_lds(policy, chip, Problem::traits);
  static constexpr int reads_per_load =
      skips_lds ? gfx9::reads_per_load(policy, chip, Problem::traits) : 1;
  static constexpr int share_k = tile.k / warps.k;

  /// A gated tile has the gate's columns and then up's. Each wave holds the same ones of both.
  static constexpr int branches = Problem::branches;
  static constexpr int columns = tile.n / branches;

  /// How one branch of an operand passes through LDS.
  template <class OperandType, int Rows, ElementType Multiplied, ScaleUse Use>
  struct Side {
    using Operand = BranchOf<OperandType>;
    static constexpr int branches = branches_of<OperandType>;
    using Stored = typename Operand::Element;
    using Held = ElementOf<Multiplied>;
    static constexpr int rows = Rows;
    static constexpr bool skips_lds = Config::skips_lds && is_prepacked<Operand>;
    static constexpr ScaleUse scale_use = Use;
    static constexpr bool scales_elements = Use == ScaleUse::folded || Use == ScaleUse::dequantized;
    /// Whether the matrix unit would flush its subnormals, and the caller has not allowed it.
    static constexpr bool needs_lifting =
        chip.flushes_subnormals && policy.math != Math::flush_subnormals &&
        std::is_same_v<Held, fp16> &&
        (std::is_same_v<Stored, fp16> ||
         (scales_elements && is_half(scale_type(Operand::scaling))));
    /// An e4m3 code that passes for FNUZ has half its value.
    static constexpr float lost_factor =
        is_ocp_fp8(element_type_of<Stored>) && is_fnuz(Multiplied) ? 2 : 1;
  };

  using A = Side<typename Problem::A, tile.m, route.a.multiplied, route.a.scales>;
  using B = Side<typename Problem::B, columns, route.b.multiplied, route.b.scales>;
  static constexpr bool lifts = A::needs_lifting || B::needs_lifting;

  static constexpr int block = block_width(warp_tile);
  static constexpr int blocks_m = tile.m / (warps.m * block);
  static constexpr int blocks_n = tile.n / (warps.n * block);
  static constexpr int blocks_per_branch = blocks_n / branches;
  static constexpr int instruction_k = gfx9::instruction_k(chip, route, policy);

  template <class S>
  using Multiplied = std::conditional_t<is_split, bf16, typename S::Held>;
  using Instruction = typename InstructionFor<
      Loop, std::conditional_t<chip.has_matrix_unit,
                               Mfma<Multiplied<A>, Multiplied<B>, block, instruction_k,
                                    route.has(ScaleUse::instruction)>,
                               Dot<typename A::Held>>>::Type;
  static_assert(concepts::Instruction<Instruction>);
  /// Without a matrix unit, the sums lie as one would leave them.
  using Sum = typename Problem::Sum;
  using Layout = BlockLayout<block, Sum>;

  static constexpr int run_length = Layout::run_length;
  /// The results that a lane stores at once, where it can.
  static constexpr int wide_run = policy.epilogue == Epilogue::direct ? run_length
                                  : Problem::has_plain_output
                                      ? chunk_bytes / bytes_of<typename Problem::Output>
                                      : power_of_two_in(columns / 4, 8);
  static constexpr int sums_per_block = block * block / wave_size;

  using Block = Vec<typename Instruction::Sum, sums_per_block>;
  using Accumulators = Array<Array<Block, blocks_n>, blocks_m>;

  /// Sums that would fill the vector registers must stay in the accumulation registers. Left to
  /// itself, clang shuttles blocks of 32 x 32 back and forth in every loop, and spills them where
  /// paths meet. And lifting would take the registers that an MFMA still reads, and stall. But
  /// with over four waves, clang's MFMAs take only vector registers.
  static constexpr bool holds_sums =
      chip.has_matrix_unit &&
      (sum_registers(policy, route) > 128 ||
       (lifts && !route.has(ScaleUse::promoted) && wave_count(policy) <= 4));

  WAVETILE_DEVICE static void hold([[maybe_unused]] Block& sums) {
    if constexpr (holds_sums) keep_in_agprs(sums);
  }

  WAVETILE_DEVICE static void hold([[maybe_unused]] Accumulators& sums) {
    if constexpr (holds_sums) {
      WAVETILE_UNROLL
      for (int i = 0; i < blocks_m * blocks_n; ++i) hold(sums[i / blocks_n][i % blocks_n]);
    }
  }

  WAVETILE_DEVICE static unsigned wave_m(unsigned thread = thread_id()) {
    return warps.k == 1 ? thread / wave_size / warps.n : thread / wave_size / warps.n % warps.m;
  }
  WAVETILE_DEVICE static unsigned wave_k(unsigned thread = thread_id()) {
    return warps.k == 1 ? 0 : thread / wave_size / (warps.m * warps.n);
  }

  /// Where the wave's share of a K step starts.
  WAVETILE_DEVICE static unsigned wave_depth() { return wave_k() * share_k; }

  /// A block's place in the tile is the wave's place plus a step that is the same for all waves.
  WAVETILE_DEVICE static unsigned wave_row() { return wave_m() * warp_tile.m; }
  WAVETILE_DEVICE static unsigned wave_column(unsigned thread = thread_id()) {
    return thread / wave_size % warps.n * warp_tile.n;
  }

  WAVETILE_DEVICE static constexpr int row_step(int block_m) {
    return step(block_m * block, warp_tile.m, warps.m);
  }

  /// Within its branch.
  WAVETILE_DEVICE static constexpr int column_step(int block_n) {
    return step((branches == 1 ? block_n : block_n % blocks_per_branch) * block, warp_tile.n,
                warps.n);
  }

  /// Sum `i` of a lane lies in row `lane_row()`, column `lane_column() + sum_step(i)` of its block.
  WAVETILE_DEVICE static unsigned lane_row(unsigned thread = thread_id()) {
    return Layout::row_of(thread % wave_size, 0);
  }
  WAVETILE_DEVICE static unsigned lane_column(unsigned thread = thread_id()) {
    return Layout::column_of(thread % wave_size, 0);
  }
  WAVETILE_DEVICE static constexpr int sum_step(int i) { return Layout::column_of(0, i); }

 private:
  WAVETILE_DEVICE static constexpr int step(int in_wave, int extent, int waves) {
    return in_wave / extent * extent * waves + in_wave % extent;
  }
};

/// Only wide loads take shortcuts. With none, both kernels of a policy have the same Config, and
/// all but their loaders is instantiated once.
template <class Choice, class Problem, Arch Target, Access LoadAccess>
using ConfigOf = Config<Choice, Problem, Target,
                        LoadAccess == Access::wide &&
                            (resolved<Choice, Problem, Target>.policy.pipeline == Pipeline::async ||
                             Problem::traits.b.is_prepacked)>;

/// One of a wave's blocks.
struct BlockIndex {
  int i;
  int j;
};

/// The wave's blocks in the order of their multiplies: one warp tile after another.
template <class C>
WAVETILE_REPEATED constexpr BlockIndex block_at(int position) {
  constexpr int tall = C::warp_tile.m / C::block;
  constexpr int wide = C::warp_tile.n / C::block;
  const int warp_tile = position / (tall * wide);
  const int within = position % (tall * wide);
  return {warp_tile / (C::blocks_n / wide) * tall + within / wide,
          warp_tile % (C::blocks_n / wide) * wide + within % wide};
}

}  // namespace wavetile::detail::gfx9
