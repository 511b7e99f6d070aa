// The peer on NVIDIA: cuBLASLt, followed where the case is fused by one elementwise kernel.
#pragma once

#include <cublasLt.h>

#include <array>
#include <limits>
#include <memory>

#include "operands.hpp"

namespace wavetile::bench {

inline void require(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasLtGetStatusString(status));
}

template <class T>
using Chunk = detail::sm90::Packed<T, 16 / sizeof(T)>;

/// In place, with 16-byte accesses and Wavetile's own Gelu, which is faster than CUDA's erff.
template <class T>
__global__ void add_add_gelu(Chunk<T>* e, const Chunk<T>* __restrict__ d0,
                             const Chunk<T>* __restrict__ d1, Index chunks) {
  const Index index = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= chunks) return;
  Chunk<T> values = e[index];
  const Chunk<T> first = d0[index];
  const Chunk<T> second = d1[index];
  WAVETILE_UNROLL
  for (int i = 0; i < 16 / detail::bytes_of<T>; ++i) {
    values[i] = T(Gelu{}(values[i], static_cast<float>(first[i]), static_cast<float>(second[i])));
  }
  e[index] = values;
}

template <class T>
class Peer {
 public:
  static constexpr const char* name = "cuBLASLt";
  /// The product passes through E's type before the elementwise kernel.
  static constexpr double product_rounding = std::is_same_v<T, fp16>   ? 0x1p-11
                                             : std::is_same_v<T, bf16> ? 0x1p-8
                                                                       : 0x1p-24;

  /// Times the heuristic's first candidates with `time(enqueue)`, and keeps the fastest.
  template <class Time>
  Peer(const Case& shape, Time time) : shape_(shape) {
    describe();
    double best = std::numeric_limits<double>::infinity();
    cublasLtMatmulAlgo_t fastest{};
    for (const cublasLtMatmulHeuristicResult_t& candidate : candidates()) {
      algorithm_ = candidate.algo;
      const double seconds = time([&](Operands<T>& operands) { multiply(operands); });
      if (seconds < best) fastest = algorithm_;
      best = std::min(best, seconds);
    }
    algorithm_ = fastest;
  }

  void run(Operands<T>& operands) {
    multiply(operands);
    if (shape_.is_fused) run_elementwise(operands);
  }

  void run_elementwise(Operands<T>& operands) const {
    const Index chunks = shape_.m * shape_.n * sizeof(T) / sizeof(Chunk<T>);
    add_add_gelu<T><<<detail::ceil_div(chunks, 256), 256, 0, stream()>>>(
        reinterpret_cast<Chunk<T>*>(operands.e.data()),
        reinterpret_cast<const Chunk<T>*>(operands.d0.data()),
        reinterpret_cast<const Chunk<T>*>(operands.d1.data()), chunks);
    require(cudaGetLastError());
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

  static Owned<cublasLtMatrixLayout_t> layout(Index rows, Index columns) {
    constexpr cudaDataType type = std::is_same_v<T, fp16>   ? CUDA_R_16F
                                  : std::is_same_v<T, bf16> ? CUDA_R_16BF
                                                            : CUDA_R_32F;
    return create(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, type, rows, columns,
                  rows);
  }

  // cuBLASLt is column-major, so it computes the transposed product, with B first.
  void describe() {
    const cublasOperation_t turn_b =
        shape_.b_layout == Layout::row_major ? CUBLAS_OP_N : CUBLAS_OP_T;
    require(cublasLtMatmulDescSetAttribute(operation_.get(), CUBLASLT_MATMUL_DESC_TRANSA, &turn_b,
                                           sizeof turn_b));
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
    require(cublasLtMatmulAlgoGetHeuristic(library_.get(), operation_.get(), b_.get(), a_.get(),
                                           e_.get(), e_.get(), preference.get(),
                                           static_cast<int>(found.size()), found.data(), &count));
    found.resize(count);
    return found;
  }

  void multiply(Operands<T>& operands) {
    const float alpha = 1;
    const float beta = 0;
    require(cublasLtMatmul(library_.get(), operation_.get(), &alpha, operands.b.data(), b_.get(),
                           operands.a.data(), a_.get(), &beta, operands.e.data(), e_.get(),
                           operands.e.data(), e_.get(), &algorithm_, workspace_.data(),
                           workspace_.size(), stream()));
  }

  Case shape_;
  DeviceBuffer<char> workspace_{std::size_t{32} << 20};
  Owned<cublasLtHandle_t> library_ = create(cublasLtCreate, cublasLtDestroy);
  Owned<cublasLtMatmulDesc_t> operation_ =
      create(cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  Owned<cublasLtMatrixLayout_t> a_ = layout(shape_.k, shape_.m);
  Owned<cublasLtMatrixLayout_t> b_ = shape_.b_layout == Layout::row_major
                                         ? layout(shape_.n, shape_.k)
                                         : layout(shape_.k, shape_.n);
  Owned<cublasLtMatrixLayout_t> e_ = layout(shape_.n, shape_.m);
  cublasLtMatmulAlgo_t algorithm_{};
};

}  // namespace wavetile::bench
