// The Hopper half of BlockGemm. A caller's kernel has no producer warps and no tensor maps, so the
// two consumers fill the ring themselves, with the copies that serve unaligned operands.
#pragma once

#include <wavetile/runtime/api.hpp>
#include <wavetile/sm90/source/gather.hpp>
#include <wavetile/sm90/warp/warp_tile.hpp>

namespace wavetile::detail::sm90 {

/// What a kernel of the caller's own needs of its block.
struct Workgroup {
  static constexpr int threads = consumer_count * warps_per_group * warp_size;

  template <class Memory>
  WAVETILE_DEVICE static Memory& memory() {
    extern __shared__ __align__(1024) unsigned char wavetile_shared_memory[];
    return *reinterpret_cast<Memory*>(wavetile_shared_memory);
  }

  template <class T>
  WAVETILE_DEVICE static void store(T* address, T value) {
    *address = value;
  }

  WAVETILE_DEVICE static int load(const int* address) {
    return __shfl_sync(0xffffffff, *address, 0);
  }
  WAVETILE_DEVICE static void barrier() { __syncthreads(); }

  template <class Memory, class... Parameters>
  static runtime::Error launch(void (*kernel)(Parameters...), unsigned workgroups, Stream stream,
                               const Parameters&... arguments) {
    static_assert(sizeof(Memory) <= shared_capacity,
                  "wavetile: Hopper has 227 KiB of shared memory");
    const cudaError_t error =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Memory));
    if (error != cudaSuccess) return error;
    void* pointers[] = {const_cast<Parameters*>(&arguments)..., nullptr};
    return cudaLaunchKernel(kernel, workgroups, threads, pointers, sizeof(Memory), stream);
  }
};

inline constexpr Arch block_arch = Arch::sm90;

/// All threads copy the K steps of one tile of a strided operand.
template <class Operand, class Tile>
class StridedCopier {
 public:
  WAVETILE_DEVICE StridedCopier(const Operand& operand, Index first_row, Index rows, int /*warp*/)
      : operand_(operand), first_row_(first_row), rows_(rows) {}

  WAVETILE_DEVICE void start_load(Tile& tile, Index k, Index end) const {
    constexpr bool is_k_major = Operand::major == Major::k;
    const Index line = is_k_major ? first_row_ : k;
    const Index element = is_k_major ? k : first_row_;
    start_load_by_lanes<Workgroup::threads>(
        tile,
        window_at<Tile>(operand_.data + line * operand_.ld + element, operand_.ld,
                        (is_k_major ? rows_ : end) - line, (is_k_major ? end : rows_) - element));
  }

 private:
  Operand operand_;
  Index first_row_;
  Index rows_;
};

template <class Choice, class Problem>
struct Block {
  /// One step is multiplied, the one before may not have finished, and the others are on their way.
  struct C : Config<Choice, Problem, Problem> {
    static constexpr int stages = 4;
  };
  using Accumulators = typename C::Accumulators;
  static constexpr int count = C::consumer_n / 2;
  static constexpr bool has_all_threads = !C::ping_pong;
  static_assert(has_all_threads,
                "wavetile: on Hopper a BlockGemm's tile.m or tile.n must be 128 or 256");

  struct Stages {
    sm90::Stages<C> ring;
    StageScales<C> scales;
    typename WarpTile<C>::Memory tile_memory;
  };

  /// The work exists, and has some depth.
  WAVETILE_DEVICE static void multiply([[maybe_unused]] Stages& stages,
                                       [[maybe_unused]] const typename Problem::A& a,
                                       [[maybe_unused]] const typename Problem::B& b,
                                       [[maybe_unused]] const Work& work,
                                       [[maybe_unused]] Accumulators& sums) {
#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
    constexpr int ahead = C::stages - 2;
    const int warp = warp_id();
    const Copier<typename C::A, typename C::TileA> from_a(a.from(work.batch, 0), work.row,
                                                          work.rows.end, warp);
    const Copier<typename C::B, typename C::TileB> from_b(b.from(work.batch, 0), work.column,
                                                          work.columns.end, warp);
    const auto steps = static_cast<int>(ceil_div(work.depth.end, C::tile_k));
    WarpTile<C> tile(stages.ring, stages.scales, stages.tile_memory, warp / warps_per_group,
                     warp % warps_per_group);
    // FFMA's sums take wgmma's layout only at the end.
    Accumulators apart{};
    Accumulators& running = C::uses_ffma ? apart : sums;
    const auto start_loads = [&](int step) {
      if (step < steps) {
        from_a.start_load(stages.ring.a[step % C::stages], Index{step} * C::tile_k, work.depth.end);
        from_b.start_load(stages.ring.b[step % C::stages], Index{step} * C::tile_k, work.depth.end);
      }
      commit_copies();
    };
    WAVETILE_NO_UNROLL
    for (int step = 0; step < ahead; ++step) start_loads(step);
    // A way round the loop would make ptxas copy sums while they are being multiplied.
    __builtin_assume(steps > 0);
    WAVETILE_NO_UNROLL
    for (int step = 0; step < steps; ++step) {
      wait_for_copies<ahead - 1>();
      fence_async_proxy();
      __syncthreads();
      start_loads(step + ahead);
      tile.multiply(running, step % C::stages, [] {}, [] {});
    }
    tile.finish(running);
    if constexpr (C::uses_ffma) {
      WAVETILE_UNROLL
      for (int i = 0; i < C::row_blocks * count; ++i)
        sums[i / count][i % count] += apart[i / count][i % count];
    }
    __syncthreads();
#else
    __trap();
#endif
  }

  /// Sets each of the thread's sums to `update(row, column, sum)`, in the tile's coordinates.
  template <class Update>
  WAVETILE_DEVICE static void update(Accumulators& sums, Update update) {
    using Layout = WarpgroupLayout<C::consumer_n>;
    constexpr int group_threads = warps_per_group * warp_size;
    const auto consumer = static_cast<int>(threadIdx.x / group_threads);
    const unsigned thread = threadIdx.x % group_threads;
    WAVETILE_UNROLL
    for (int block = 0; block < C::row_blocks; ++block) {
      WAVETILE_UNROLL
      for (int i = 0; i < count; ++i) {
        sums[block][i] =
            update(C::first_row_of(consumer) + block * block_rows + Layout::row_of(thread, i),
                   C::first_column_of(consumer) + Layout::column_of(thread, i), sums[block][i]);
      }
    }
  }

 private:
  template <class Operand, class Tile>
  using Copier = std::conditional_t<is_gathered<Operand>,
                                    Gatherer<Operand, Tile, Workgroup::threads / warp_size>,
                                    StridedCopier<Operand, Tile>>;
};

}  // namespace wavetile::detail::sm90
