// The vendor on NVIDIA: cuBLASLt, with the first candidates of its heuristic.
#include <cublasLt.h>

#include <array>

#include "vendor.hpp"

namespace wavetile::bench {
namespace {

using detail::Functor;
using detail::Scales;

Status status_of(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return {};
  return detail::failure(StatusCode::runtime_error, "cuBLASLt: ", cublasLtGetStatusString(status));
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

template <class Handle, class... Parameters, class... Values>
Owned<Handle> create(cublasStatus_t (*make)(Handle*, Parameters...),
                     cublasStatus_t (*destroy)(Handle), Values... values) {
  Handle handle = nullptr;
  require(status_of(make(&handle, values...)));
  return {handle, destroy};
}

cublasLtHandle_t library() {
  static auto* const handle = create(cublasLtCreate, cublasLtDestroy).release();
  return handle;
}

cudaDataType type_of(ElementType type) {
  switch (type) {
    case ElementType::fp16: return CUDA_R_16F;
    case ElementType::bf16: return CUDA_R_16BF;
    case ElementType::e4m3: return CUDA_R_8F_E4M3;
    case ElementType::e5m2: return CUDA_R_8F_E5M2;
    default: return CUDA_R_32F;
  }
}

cublasLtMatmulMatrixScale_t mode_of(Scales scales) {
  switch (scales) {
    case Scales::lines: return CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F;
    case Scales::row_blocks: return CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F;
    case Scales::square_blocks: return CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F;
    default: return CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
  }
}

bool takes(const detail::InputType& input) {
  return is_narrow(input.element) ? is_ocp_fp8(input.element) && input.scales != Scales::mx
                                  : input.scales == Scales::plain;
}

/// Its own epilogue for the fusion, if it has one. Its Gelu is the tanh form.
std::optional<cublasLtEpilogue_t> epilogue_of(const Arguments& set) {
  if (blas_form_of(set)) return CUBLASLT_EPILOGUE_DEFAULT;
  const detail::DKinds& ds = set.signature.ds;
  const bool has_bias = ds.count == 1 && ds.kinds[0] == detail::DKind::per_row;
  if (ds.count > 0 && !has_bias) return {};
  switch (set.signature.functor) {
    case Functor::add: return CUBLASLT_EPILOGUE_BIAS;
    case Functor::relu: return has_bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
    case Functor::fast_gelu: return has_bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
    default: return {};
  }
}

Owned<cublasLtMatrixLayout_t> layout_of(const AnyView& view) {
  auto matrix = create(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, type_of(view.type),
                       view.line_length(), view.lines(), view.ld);
  const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
    require(
        status_of(cublasLtMatrixLayoutSetAttribute(matrix.get(), attribute, &value, sizeof value)));
  };
  if (view.batch.count > 1) {
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(view.batch.count));
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, view.batch.stride);
  }
  return matrix;
}

class Cublaslt : public VendorGemm {
 public:
  Cublaslt(const Arguments& first, cublasLtEpilogue_t epilogue)
      : form_(blas_form_of(first).value_or(Linear{})),
        has_bias_((epilogue & CUBLASLT_EPILOGUE_BIAS) != 0),
        operation_(create(
            cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy,
            first.signature.math == Math::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
            CUDA_R_32F)),
        a_(layout_of(first.a.values)),
        b_(layout_of(first.b.values)),
        e_(layout_of(first.e)) {
    set(CUBLASLT_MATMUL_DESC_TRANSA, first.a.values.is_row_major() ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, first.b.values.is_row_major() ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    if (is_narrow(first.a.values.type)) {
      set(CUBLASLT_MATMUL_DESC_FAST_ACCUM,
          static_cast<std::int8_t>(first.signature.math == Math::fast_accumulate));
      set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, mode_of(first.signature.types.a.scales));
      set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, mode_of(first.signature.types.b.scales));
    }
    point_at(first);
    find_candidates();
  }

  [[nodiscard]] int algorithms() const override { return count_; }

  Status run(const Arguments& set, int algorithm, Stream stream) override {
    point_at(set);
    void* const e = const_cast<void*>(set.e.data);
    return status_of(cublasLtMatmul(
        library(), operation_.get(), &form_.alpha, set.a.values.data, a_.get(), set.b.values.data,
        b_.get(), &form_.beta, form_.beta == 0 ? e : set.ds[0].data, e_.get(), e, e_.get(),
        &candidates_[algorithm].algo, workspace_.data(), workspace_.size(), stream));
  }

 private:
  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, Value value) {
    require(status_of(
        cublasLtMatmulDescSetAttribute(operation_.get(), attribute, &value, sizeof value)));
  }

  void point_at(const Arguments& operands) {
    const auto scales_of = [](const AnyScaled& input) {
      return input.has_blocks() ? input.blocks.data : input.factors.data;
    };
    if (has_bias_) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, operands.ds[0].data);
    if (!is_narrow(operands.a.values.type)) return;
    set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scales_of(operands.a));
    set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scales_of(operands.b));
  }

  void find_candidates() {
    const auto preference = create(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      require(status_of(
          cublasLtMatmulPreferenceSetAttribute(preference.get(), attribute, &value, sizeof value)));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_.size());
    // Partial sums in E's type would not meet the error bound that both sides are held to.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
           std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        library(), operation_.get(), a_.get(), b_.get(), e_.get(), e_.get(), preference.get(),
        static_cast<int>(candidates_.size()), candidates_.data(), &count_);
    if (status != CUBLAS_STATUS_SUCCESS) count_ = 0;
  }

  Linear form_;
  bool has_bias_;
  Owned<cublasLtMatmulDesc_t> operation_;
  Owned<cublasLtMatrixLayout_t> a_;
  Owned<cublasLtMatrixLayout_t> b_;
  Owned<cublasLtMatrixLayout_t> e_;
  DeviceBuffer<char> workspace_{std::size_t{32} << 20};
  std::array<cublasLtMatmulHeuristicResult_t, 8> candidates_{};
  int count_ = 0;
};

}  // namespace

std::string vendor_name() { return "cuBLASLt"; }
std::string vendor_version() { return std::to_string(cublasLtGetVersion()); }

std::unique_ptr<VendorGemm> find_vendor_gemm(const Arguments& set) {
  const auto [a, b, e] = set.signature.types;
  const std::optional<cublasLtEpilogue_t> epilogue = epilogue_of(set);
  if (!takes(a) || !takes(b) || is_narrow(a.element) != is_narrow(b.element) || !epilogue) {
    return nullptr;
  }
  auto gemm = std::make_unique<Cublaslt>(set, *epilogue);
  if (gemm->algorithms() == 0) return nullptr;
  return gemm;
}

}  // namespace wavetile::bench
