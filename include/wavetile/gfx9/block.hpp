// The gfx9 half of BlockGemm.
#pragma once

#include <wavetile/gfx9/pipeline/main_loop.hpp>

namespace wavetile::detail::gfx9 {

/// What a kernel of the caller's own needs of its workgroup.
struct Workgroup {
  static constexpr int threads = 4 * wave_size;

  template <class Memory>
  WAVETILE_DEVICE static Memory& memory() {
    return *reinterpret_cast<Memory*>(lds_allocate<sizeof(Memory)>());
  }

  template <class T>
  WAVETILE_DEVICE static void store(T* address, T value) {
    lds_store(reinterpret_cast<unsigned char*>(address), bit_cast<BitsOf<T>>(value));
  }

  /// For a value that all threads read.
  WAVETILE_DEVICE static int load(const int* address) {
    return __builtin_amdgcn_readfirstlane(
        lds_load<int>(reinterpret_cast<const unsigned char*>(address)));
  }

  WAVETILE_DEVICE static void barrier() { lds_barrier(); }

  template <class Memory, class... Parameters>
  static runtime::Error launch(void (*kernel)(Parameters...), unsigned workgroups, Stream stream,
                               const Parameters&... arguments) {
    return runtime::launch(kernel, workgroups, threads, stream, arguments...);
  }
};

/// The host's pass, and one for another GPU, compile the caller's kernel too, but cannot run it.
inline constexpr Arch block_arch =
    this_arch != Arch::sm90 ? this_arch : static_cast<Arch>(gfx9_arch_count - 1);

/// The host cannot see the views, so this is the main loop for any alignment.
template <class Choice, class Problem>
struct Block {
  using C = Config<Choice, Problem, block_arch>;
  using Product = TileProduct<C, Access::unaligned>;
  using Accumulators = typename C::Accumulators;
  static constexpr bool has_all_threads = C::threads == Workgroup::threads && C::warps.k == 1;
  static_assert(has_all_threads, "wavetile: a BlockGemm has four waves, and none along k");

  struct alignas(chunk_bytes) Stages {
    unsigned char bytes[Product::lds_bytes];
  };

  /// The work exists, and has some depth.
  WAVETILE_DEVICE static void multiply(Stages& stages, const typename Problem::A& a,
                                       const typename Problem::B& b, const Work& work,
                                       Accumulators& sums) {
    if constexpr (this_arch == Arch::sm90) {
      __builtin_trap();
    } else {
      const Index k = work.depth.end;
      const int rows = existing<C::tile.m, true>(work.rows.end, work.row);
      const int columns = existing<C::tile.n, true>(work.columns.end, work.column);
      Product::add_to(sums, stages.bytes, panel_of<C>(a, work.rows.end, k, work.row, rows, work),
                      panel_of<C>(b, work.columns.end, k, work.column, columns, work));
      lds_barrier();
    }
  }

  /// Sets each of the thread's sums to `update(row, column, sum)`, in the tile's coordinates.
  template <class Update>
  WAVETILE_DEVICE static void update(Accumulators& sums, Update update) {
    WAVETILE_UNROLL
    for (int block = 0; block < C::blocks_m * C::blocks_n; ++block) {
      const int i = block / C::blocks_n;
      const int j = block % C::blocks_n;
      WAVETILE_UNROLL
      for (int sum = 0; sum < C::sums_per_block; ++sum) {
        sums[i][j][sum] =
            update(C::wave_row() + C::lane_row() + C::row_step(i),
                   C::wave_column() + C::lane_column() + C::column_step(j) + C::sum_step(sum),
                   sums[i][j][sum]);
      }
    }
  }
};

}  // namespace wavetile::detail::gfx9
