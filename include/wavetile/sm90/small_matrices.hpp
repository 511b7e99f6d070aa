// A long batch of matrices that are smaller than one wgmma. The ring would spend its time on them
// one by one. Here every warp multiplies 16 x 16 results with mma.sync, straight from global
// memory.
#pragma once

#include <cstdint>
#include <wavetile/epilogue/store.hpp>
#include <wavetile/sm90/target/defaults.hpp>
#include <wavetile/sm90/warp/fragment.hpp>
#include <wavetile/tile_order/kernel_facts.hpp>

namespace wavetile::detail::sm90 {

/// The choice of that kernel.
struct SmallMatrices {
  static constexpr int extent = 16;
  static constexpr int most_k = 64;
  static constexpr int warps = 4;

  static constexpr bool can_take(const ProblemTraits& traits) {
    return has_plain_halves(traits) && traits.stores && traits.outputs.is_plain;
  }

  static bool suits(const ProblemShape& problem) {
    return max(problem.m, problem.n) <= 2 * extent && problem.k <= most_k &&
           problem.batches >= 1024 && !problem.is_batch_invariant;
  }

  static constexpr KernelFacts facts(Arch /*arch*/, const ProblemTraits& traits) {
    const Policy policy = completed(
        {.tile = {extent, extent, most_k}, .epilogue = Epilogue::direct, .persistent = false},
        traits);
    const Rates rates{.step = 40, .start = kernel_start, .cu_bandwidth = 131, .l2_bandwidth = 68};
    return {{policy}, with_sizes(rates, most_k, 1, traits, traits)};
  }
};

/// Elements `k` and `k + 1` of a row of A or a column of B, or zeros.
template <class Operand>
WAVETILE_DEVICE std::uint32_t load_pair(const Operand& operand, int row, int rows, int k,
                                        int depth) {
  constexpr bool is_k_major = Operand::major == Major::k;
  const auto* first = operand.data + (is_k_major ? row * operand.ld + k : k * operand.ld + row);
  const auto code_at = [&](int step) {
    return row < rows && k + step < depth ? code_of(first[is_k_major ? step : step * operand.ld])
                                          : 0U;
  };
  return code_at(0) | code_at(1) << 16;
}

/// 16 x 8 x 16. `a` is as for wgmma, and `sums` are half of a Fragment.
template <class T>
// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes them
WAVETILE_DEVICE void mma_sync(float* sums, const RegistersOfA& a, std::uint32_t b_low,
                              std::uint32_t b_high) {
  if constexpr (std::is_same_v<T, fp16>) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
  } else {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
  }
}

template <class Problem, class Op>
WAVETILE_DEVICE void multiply_small(const Problem& problem, const Op& op) {
  constexpr int extent = SmallMatrices::extent;
  const auto m = static_cast<int>(problem.m);
  const auto n = static_cast<int>(problem.n);
  const auto depth = static_cast<int>(problem.k);
  // A matrix has one or two tiles each way.
  const int down = m > extent ? 1 : 0;
  const int across = n > extent ? 1 : 0;
  const std::uint32_t job = blockIdx.x * SmallMatrices::warps + warp_id();
  const std::uint32_t batch = job >> (down + across);
  const int row = static_cast<int>(job >> across & down) * extent + lane_row();
  const int column = static_cast<int>(job & across) * extent;
  runtime::let_next_kernel_start();
  runtime::wait_for_earlier_kernels();
  if (batch >= problem.batches) return;

  const auto a = problem.a.from(batch, 0);
  const auto b = problem.b.from(batch, 0);
  Fragment sums{};
  WAVETILE_NO_UNROLL
  for (int first = 0; first < depth; first += extent) {
    RegistersOfA of_a;
    RegistersOfA of_b;
    WAVETILE_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int k = first + lane_column() + i / 2 * 8;
      of_a[i] = load_pair(a, row + i % 2 * 8, m, k, depth);
      of_b[i] = load_pair(b, column + lane_row() + i % 2 * 8, n, k, depth);
    }
    mma_sync<typename Problem::A::Element>(&sums[0], of_a, of_b[0], of_b[2]);
    mma_sync<typename Problem::A::Element>(&sums[4], of_a, of_b[1], of_b[3]);
  }

  const Work work{batch, 0, 0, {0, m}, {0, n}, {0, depth}, Work::no_slot};
  Array<SumVector<1>, fragment_size> results;
  WAVETILE_UNROLL
  for (int i = 0; i < fragment_size; ++i) {
    results[i] = {static_cast<unsigned>(row + row_step(i)),
                  static_cast<unsigned>(column + lane_column() + column_step(i)),
                  {sums[i]}};
  }
  VectorStore<Problem, Op> store(problem, op);
  store.write(results, RaggedEdges{work, m, n});
  store.finish();
}

// The functor is a parameter of its own, and the last: nvcc gives lambdas another size on the host.
#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
template <class Problem, class Op>
__global__ __launch_bounds__(SmallMatrices::warps* warp_size) void small_kernel(
    const Problem problem, const Op op) {
  multiply_small(problem, op);
}
#else
template <class Problem, class Op>
__global__ __launch_bounds__(1, 1) void small_kernel(const Problem, const Op) {}
#endif

}  // namespace wavetile::detail::sm90
