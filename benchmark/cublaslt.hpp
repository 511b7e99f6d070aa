// The peer on NVIDIA: cuBLASLt. MX operands are first dequantised to bf16, and a fused
// case ends with one elementwise kernel.
#pragma once

#include <cublasLt.h>

#include <array>
#include <limits>
#include <memory>

#include "operands.hpp"
#include "peer_helpers.hpp"

namespace wavetile::bench {

inline void require(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasLtGetStatusString(status));
}

template <class T>
inline constexpr cudaDataType data_type = std::is_same_v<T, fp16>   ? CUDA_R_16F
                                          : std::is_same_v<T, bf16> ? CUDA_R_16BF
                                          : std::is_same_v<T, e4m3> ? CUDA_R_8F_E4M3
                                                                    : CUDA_R_32F;

template <class Set>
class Peer {
  using E = typename Set::E;
  using Input = std::conditional_t<Set::is_fp8, typename Set::A::Element, E>;
  static constexpr bool is_mx = Set::A::scaling == Scaling::mx;

 public:
  static constexpr const char* name = "cuBLASLt";
  /// The product passes through E's type before the elementwise kernel.
  static constexpr double product_rounding = std::is_same_v<E, fp16>   ? 0x1p-11
                                             : std::is_same_v<E, bf16> ? 0x1p-8
                                                                       : 0x1p-24;

  /// Times the heuristic's first candidates with `time(enqueue)`, and keeps the fastest.
  template <class Time>
  Peer(Set& first, Time time) : shape_(first.shape) {
    describe();
    point_at_scales(first);
    dequantize_inputs(first);
    double best = std::numeric_limits<double>::infinity();
    cublasLtMatmulAlgo_t fastest{};
    for (const cublasLtMatmulHeuristicResult_t& candidate : candidates()) {
      algorithm_ = candidate.algo;
      const double seconds = time([&](Set& operands) { multiply(operands); });
      if (seconds < best) fastest = algorithm_;
      best = std::min(best, seconds);
    }
    algorithm_ = fastest;
  }

  void run(Set& operands) {
    dequantize_inputs(operands);
    multiply(operands);
    run_elementwise(operands);
  }

  void dequantize_inputs([[maybe_unused]] Set& operands) {
    if constexpr (is_mx) {
      const auto matrix = [](const auto& factor, DeviceBuffer<E>& wide) {
        return FlatMx{static_cast<const unsigned char*>(factor.values()),
                      static_cast<const e8m0*>(factor.scales()),
                      reinterpret_cast<uint4*>(wide.data()),
                      static_cast<unsigned>(wide.size() / 8)};
      };
      const FlatMx a = matrix(operands.a, wide_a_);
      const FlatMx b = matrix(operands.b, wide_b_);
      const unsigned blocks = (a.runs + b.runs) / FlatMx::runs_per_block;
      dequantize_both<typename Set::A::Element><<<blocks, FlatMx::threads, 0, stream()>>>(a, b);
      require(cudaGetLastError());
    }
  }

  void run_elementwise([[maybe_unused]] Set& operands) const {
    if constexpr (Set::is_fused) {
      const Index chunks = shape_.results() * sizeof(E) / sizeof(Chunk<E>);
      add_add_gelu<E><<<detail::ceil_div(chunks, 256), 256, 0, stream()>>>(
          reinterpret_cast<Chunk<E>*>(operands.e.data()),
          reinterpret_cast<const Chunk<E>*>(operands.d0.data()),
          reinterpret_cast<const Chunk<E>*>(operands.d1.data()), chunks);
      require(cudaGetLastError());
    }
  }

  /// What the kernels around cuBLASLt read and write.
  static double helper_bytes(const Set& operands) {
    const auto [m, n, k, batch] = operands.shape;
    const std::size_t widening = operands.a.bytes() + operands.b.bytes() + (m + n) * k * sizeof(E);
    return static_cast<double>(4 * operands.d0.size() * sizeof(E) + (is_mx ? widening : 0));
  }

 private:
  template <class Handle>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

  template <class Handle, class... Parameters, class... Arguments>
  static Owned<Handle> create(cublasStatus_t (*make)(Handle*, Parameters...),
                              cublasStatus_t (*destroy)(Handle), Arguments... arguments) {
    Handle handle = nullptr;
    require(make(&handle, arguments...));
    return {handle, destroy};
  }

  [[nodiscard]] Owned<cublasLtMatrixLayout_t> layout(cudaDataType type, Index rows,
                                                     Index columns) const {
    auto matrix =
        create(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, type, rows, columns, rows);
    const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
      require(cublasLtMatrixLayoutSetAttribute(matrix.get(), attribute, &value, sizeof value));
    };
    if (shape_.batch > 1) {
      set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(shape_.batch));
      set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, rows * columns);
    }
    return matrix;
  }

  template <class Factor>
  [[nodiscard]] Owned<cublasLtMatrixLayout_t> layout_of(Index rows) const {
    return Factor::layout == Layout::row_major ? layout(data_type<Input>, shape_.k, rows)
                                               : layout(data_type<Input>, rows, shape_.k);
  }

  static cublasLtHandle_t library() {
    static auto* const handle = create(cublasLtCreate, cublasLtDestroy).release();
    return handle;
  }

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, Value value) {
    require(cublasLtMatmulDescSetAttribute(operation_.get(), attribute, &value, sizeof value));
  }

  // cuBLASLt is column-major, so it computes the transposed product, with B first.
  void describe() {
    set(CUBLASLT_MATMUL_DESC_TRANSA,
        Set::B::layout == Layout::row_major ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB,
        Set::A::layout == Layout::row_major ? CUBLAS_OP_N : CUBLAS_OP_T);
    if (Set::math == Math::fast_accumulate) set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, std::int8_t{1});
    if (Set::A::scaling == Scaling::row_blocks) {
      set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F);
      set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F);
    }
  }

  void point_at_scales(const Set& operands) {
    if (!Set::is_fp8) return;
    set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, operands.b.scales());
    set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, operands.a.scales());
  }

  [[nodiscard]] std::vector<cublasLtMatmulHeuristicResult_t> candidates() const {
    const auto preference = create(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy);
    const std::size_t bytes = workspace_.size();
    require(cublasLtMatmulPreferenceSetAttribute(
        preference.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &bytes, sizeof bytes));
    // Partial sums in E's type would not meet the error bound that both sides are held to.
    const std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    require(cublasLtMatmulPreferenceSetAttribute(preference.get(),
                                                 CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                                 &reductions, sizeof reductions));
    std::vector<cublasLtMatmulHeuristicResult_t> found(8);
    int count = 0;
    require(cublasLtMatmulAlgoGetHeuristic(library(), operation_.get(), b_.get(), a_.get(),
                                           e_.get(), e_.get(), preference.get(),
                                           static_cast<int>(found.size()), found.data(), &count));
    if (count == 0) throw std::runtime_error("cuBLASLt has no kernel for this case");
    found.resize(count);
    return found;
  }

  void multiply(Set& operands) {
    const float alpha = 1;
    const float beta = 0;
    const void* a = is_mx ? wide_a_.data() : operands.a.values();
    const void* b = is_mx ? wide_b_.data() : operands.b.values();
    point_at_scales(operands);
    require(cublasLtMatmul(library(), operation_.get(), &alpha, b, b_.get(), a, a_.get(), &beta,
                           operands.e.data(), e_.get(), operands.e.data(), e_.get(), &algorithm_,
                           workspace_.data(), workspace_.size(), stream()));
  }

  Case shape_;
  DeviceBuffer<E> wide_a_{static_cast<std::size_t>(is_mx ? shape_.m * shape_.k : 0)};
  DeviceBuffer<E> wide_b_{static_cast<std::size_t>(is_mx ? shape_.n * shape_.k : 0)};
  DeviceBuffer<char> workspace_{std::size_t{32} << 20};
  Owned<cublasLtMatmulDesc_t> operation_ = create(
      cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy,
      Set::math == Math::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F);
  Owned<cublasLtMatrixLayout_t> a_ = layout_of<typename Set::A>(shape_.m);
  Owned<cublasLtMatrixLayout_t> b_ = layout_of<typename Set::B>(shape_.n);
  Owned<cublasLtMatrixLayout_t> e_ = layout(data_type<E>, shape_.n, shape_.m);
  cublasLtMatmulAlgo_t algorithm_{};
};

}  // namespace wavetile::bench
