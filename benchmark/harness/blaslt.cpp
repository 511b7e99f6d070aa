// The vendor's library, with the first candidates of its heuristic. cuBLASLt and hipBLASLt differ
// in little but the prefix of their names.
#include <array>

#include "vendor.hpp"

#if WAVETILE_CUDA
#include "cublaslt.hpp"
#else
#include "hipblaslt.hpp"
#endif

namespace wavetile::bench {
namespace {

using detail::Functor;
using detail::Scales;

Status status_of(BLAS(Status_t) status) {
  if (status == BLAS_CONSTANT(_STATUS_SUCCESS)) return {};
  return detail::failure(StatusCode::runtime_error, lt::name, ": status ",
                         static_cast<int>(status));
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, BLAS(Status_t) (*)(Handle)>;

template <class Handle, class... Parameters, class... Values>
Owned<Handle> create(BLAS(Status_t) (*make)(Handle*, Parameters...),
                     BLAS(Status_t) (*destroy)(Handle), Values... values) {
  Handle handle = nullptr;
  require(status_of(make(&handle, values...)));
  return {handle, destroy};
}

BLAS(LtHandle_t) library() {
  static auto* const handle = create(BLAS(LtCreate), BLAS(LtDestroy)).release();
  return handle;
}

bool takes(const detail::InputType& input) {
  return lt::type_of(input.element) && input.scale == ElementType::fp32 && !input.has_groups() &&
         (is_narrow(input.element) ? lt::mode_of(input.scales).has_value()
                                   : input.scales == Scales::plain);
}

bool keeps_input(const Arguments& set) {
  return set.signature.ds.count == kept_input && set.ds[kept_input].data != nullptr;
}

/// Its own epilogue for the fusion, if it has one. Its Gelu is the tanh form.
std::optional<BLAS(LtEpilogue_t)> epilogue_of(const Arguments& set) {
  if (blas_form_of(set)) return BLAS_CONSTANT(LT_EPILOGUE_DEFAULT);
  const detail::DKinds& ds = set.signature.ds;
  const bool has_bias = ds.count == 1 && ds.kinds[0] == detail::DKind::per_row;
  if (ds.count > 0 && !has_bias) return {};
  switch (set.signature.functor) {
    case Functor::add: return BLAS_CONSTANT(LT_EPILOGUE_BIAS);
    case Functor::relu:
      return has_bias ? BLAS_CONSTANT(LT_EPILOGUE_RELU_BIAS) : BLAS_CONSTANT(LT_EPILOGUE_RELU);
    case Functor::fast_gelu:
      if (keeps_input(set)) return BLAS_CONSTANT(LT_EPILOGUE_GELU_AUX_BIAS);
      return has_bias ? BLAS_CONSTANT(LT_EPILOGUE_GELU_BIAS) : BLAS_CONSTANT(LT_EPILOGUE_GELU);
    default: return {};
  }
}

Owned<BLAS(LtMatrixLayout_t)> layout_of(const AnyView& view) {
  auto matrix =
      create(BLAS(LtMatrixLayoutCreate), BLAS(LtMatrixLayoutDestroy),
             lt::type_of(view.type).value_or(lt::fp32), view.line_length(), view.lines(), view.ld);
  const auto set = [&](BLAS(LtMatrixLayoutAttribute_t) attribute, auto value) {
    require(
        status_of(BLAS(LtMatrixLayoutSetAttribute)(matrix.get(), attribute, &value, sizeof value)));
  };
  if (view.batch.count > 1) {
    set(BLAS_CONSTANT(LT_MATRIX_LAYOUT_BATCH_COUNT), static_cast<std::int32_t>(view.batch.count));
    set(BLAS_CONSTANT(LT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET), view.batch.stride);
  }
  return matrix;
}

auto computation_of(const detail::Signature& signature) {
  const ElementType sums = traits_of(signature).sums();
  if (sums != ElementType::fp32)
    return sums == ElementType::fp64 ? BLAS_CONSTANT(_COMPUTE_64F) : BLAS_CONSTANT(_COMPUTE_32I);
  return signature.math == Math::tf32 ? BLAS_CONSTANT(_COMPUTE_32F_FAST_TF32)
                                      : BLAS_CONSTANT(_COMPUTE_32F);
}

/// alpha or beta, in the type of the sums.
std::uint64_t factor_as(ElementType sums, double factor) {
  if (sums == ElementType::fp64) return detail::code_of(factor);
  return sums == ElementType::int32 ? detail::code_of(static_cast<std::int32_t>(factor))
                                    : detail::code_of(static_cast<float>(factor));
}

class LtGemm : public VendorGemm {
 public:
  LtGemm(const Arguments& first, BLAS(LtEpilogue_t) epilogue)
      : form_(blas_form_of(first).value_or(Linear{})),
        has_bias_((epilogue & BLAS_CONSTANT(LT_EPILOGUE_BIAS)) != 0),
        sums_(traits_of(first.signature).sums()),
        operation_(create(BLAS(LtMatmulDescCreate), BLAS(LtMatmulDescDestroy),
                          computation_of(first.signature), lt::type_of(sums_).value_or(lt::fp32))),
        a_(layout_of(first.a.values)),
        b_(layout_of(first.b.values)),
        e_(layout_of(first.e)) {
    set(BLAS_CONSTANT(LT_MATMUL_DESC_TRANSA),
        first.a.values.is_row_major() ? BLAS_CONSTANT(_OP_T) : BLAS_CONSTANT(_OP_N));
    set(BLAS_CONSTANT(LT_MATMUL_DESC_TRANSB),
        first.b.values.is_row_major() ? BLAS_CONSTANT(_OP_T) : BLAS_CONSTANT(_OP_N));
    set(BLAS_CONSTANT(LT_MATMUL_DESC_EPILOGUE), epilogue);
    if (is_narrow(first.a.values.type)) {
      if (const auto mode = lt::mode_of(first.signature.types.a.scales))
        set(BLAS_CONSTANT(LT_MATMUL_DESC_A_SCALE_MODE), *mode);
      if (const auto mode = lt::mode_of(first.signature.types.b.scales))
        set(BLAS_CONSTANT(LT_MATMUL_DESC_B_SCALE_MODE), *mode);
    }
    if (keeps_input(first)) set(BLAS_CONSTANT(LT_MATMUL_DESC_EPILOGUE_AUX_LD), first.e.ld);
    point_at(first);
    find_candidates(first.signature);
  }

  [[nodiscard]] int algorithms() const override { return count_; }

  Status run(const Arguments& set, int algorithm, Stream stream) override {
    point_at(set);
    void* const e = const_cast<void*>(set.e.data);
    const std::uint64_t alpha = factor_as(sums_, form_.alpha);
    const std::uint64_t beta = factor_as(sums_, form_.beta);
    return status_of(BLAS(LtMatmul)(
        library(), operation_.get(), &alpha, set.a.values.data, a_.get(), set.b.values.data,
        b_.get(), &beta, form_.beta == 0 ? e : set.ds[0].data, e_.get(), e, e_.get(),
        &candidates_[algorithm].algo, workspace_.data(), workspace_.size(), stream));
  }

 private:
  template <class Value>
  void set(BLAS(LtMatmulDescAttributes_t) attribute, Value value) {
    require(status_of(
        BLAS(LtMatmulDescSetAttribute)(operation_.get(), attribute, &value, sizeof value)));
  }

  void point_at(const Arguments& operands) {
    const auto scales_of = [](const AnyScaled& input) {
      return input.has_blocks() ? input.blocks.data : input.factors.data;
    };
    if (has_bias_) set(BLAS_CONSTANT(LT_MATMUL_DESC_BIAS_POINTER), operands.ds[0].data);
    if (keeps_input(operands))
      set(BLAS_CONSTANT(LT_MATMUL_DESC_EPILOGUE_AUX_POINTER), operands.ds[kept_input].data);
    if (!is_narrow(operands.a.values.type)) return;
    set(BLAS_CONSTANT(LT_MATMUL_DESC_A_SCALE_POINTER), scales_of(operands.a));
    set(BLAS_CONSTANT(LT_MATMUL_DESC_B_SCALE_POINTER), scales_of(operands.b));
  }

  void find_candidates(const detail::Signature& signature) {
    const auto preference = create(BLAS(LtMatmulPreferenceCreate), BLAS(LtMatmulPreferenceDestroy));
    const auto prefer = [&](BLAS(LtMatmulPreferenceAttributes_t) attribute, auto value) {
      require(status_of(
          BLAS(LtMatmulPreferenceSetAttribute)(preference.get(), attribute, &value, sizeof value)));
    };
    prefer(BLAS_CONSTANT(LT_MATMUL_PREF_MAX_WORKSPACE_BYTES), workspace_.size());
    lt::match_accuracy(
        signature, [this](auto attribute, auto value) { set(attribute, value); }, prefer);
    const BLAS(Status_t) status = BLAS(LtMatmulAlgoGetHeuristic)(
        library(), operation_.get(), a_.get(), b_.get(), e_.get(), e_.get(), preference.get(),
        static_cast<int>(candidates_.size()), candidates_.data(), &count_);
    if (status != BLAS_CONSTANT(_STATUS_SUCCESS)) count_ = 0;
  }

  Linear form_;
  bool has_bias_;
  ElementType sums_;
  Owned<BLAS(LtMatmulDesc_t)> operation_;
  Owned<BLAS(LtMatrixLayout_t)> a_;
  Owned<BLAS(LtMatrixLayout_t)> b_;
  Owned<BLAS(LtMatrixLayout_t)> e_;
  DeviceBuffer<char> workspace_{std::size_t{32} << 20};
  std::array<BLAS(LtMatmulHeuristicResult_t), 8> candidates_{};
  int count_ = 0;
};

}  // namespace

std::string vendor_name() { return lt::name; }
std::string vendor_version() { return lt::version(library()); }

std::unique_ptr<VendorGemm> find_vendor_gemm(const Arguments& set) {
  const auto [a, b, e] = set.signature.types;
  const std::optional<BLAS(LtEpilogue_t)> epilogue = epilogue_of(set);
  if (!takes(a) || !takes(b) || !lt::type_of(e) || is_narrow(a.element) != is_narrow(b.element) ||
      !epilogue) {
    return nullptr;
  }
  auto gemm = std::make_unique<LtGemm>(set, *epilogue);
  if (gemm->algorithms() == 0) return nullptr;
  return gemm;
}

}  // namespace wavetile::bench
