// The vendor on gfx906 and gfx908: rocBLAS, with its own choice of kernel.
#include <rocblas/rocblas.h>

#include <limits>

#include "vendor.hpp"

namespace wavetile::bench {
namespace {

Status status_of(rocblas_status status) {
  if (status == rocblas_status_success) return {};
  return detail::failure(StatusCode::runtime_error, "rocBLAS: ", rocblas_status_to_string(status));
}

rocblas_handle library() {
  static auto* const handle = [] {
    rocblas_handle created = nullptr;
    require(status_of(rocblas_create_handle(&created)));
    return created;
  }();
  return handle;
}

rocblas_datatype type_of(const AnyView& view) {
  if (view.type == ElementType::fp16) return rocblas_datatype_f16_r;
  return view.type == ElementType::bf16 ? rocblas_datatype_bf16_r : rocblas_datatype_f32_r;
}

rocblas_operation operation_of(const AnyView& view) {
  return view.is_row_major() ? rocblas_operation_transpose : rocblas_operation_none;
}

class Rocblas : public VendorGemm {
 public:
  explicit Rocblas(Linear form)
      : alpha_(static_cast<float>(form.alpha)), beta_(static_cast<float>(form.beta)) {}

  [[nodiscard]] int algorithms() const override { return 1; }

  Status run(const Arguments& set, int /*algorithm*/, Stream stream) override {
    const AnyView& a = set.a.values;
    const AnyView& b = set.b.values;
    const AnyView& e = set.e;
    const AnyView& c = beta_ == 0 ? e : set.ds[0];
    const auto narrow = [](Index count) { return static_cast<rocblas_int>(count); };
    rocblas_status status = rocblas_set_stream(library(), stream);
    if (status != rocblas_status_success) return status_of(status);
    status =
        rocblas_set_math_mode(library(), set.signature.math == Math::tf32 ? rocblas_xf32_xdl_math_op
                                                                          : rocblas_default_math);
    if (status != rocblas_status_success) return status_of(status);
    status = rocblas_gemm_strided_batched_ex(
        library(), operation_of(a), operation_of(b), narrow(e.rows), narrow(e.columns),
        narrow(a.columns), &alpha_, a.data, type_of(a), narrow(a.ld), a.batch.stride, b.data,
        type_of(b), narrow(b.ld), b.batch.stride, &beta_, c.data, type_of(c), narrow(c.ld),
        c.batch.stride, const_cast<void*>(e.data), type_of(e), narrow(e.ld), e.batch.stride,
        narrow(e.batch.count), rocblas_datatype_f32_r, rocblas_gemm_algo_standard, 0, 0);
    // The handle outlives the stream, and the next call would ask about that one.
    const rocblas_status reset = rocblas_set_stream(library(), nullptr);
    return status_of(status != rocblas_status_success ? status : reset);
  }

 private:
  float alpha_;
  float beta_;
};

}  // namespace

std::string vendor_name() { return "rocBLAS"; }

std::string vendor_version() {
  char version[256]{};
  require(status_of(rocblas_get_version_string(version, sizeof version)));
  return version;
}

std::unique_ptr<VendorGemm> find_vendor_gemm(const Arguments& set) {
  const auto [a, b, e] = set.signature.types;
  const bool has_types = a == b && a.scales == detail::Scales::plain && is_wide(a.element) &&
                         (e == a.element || e == ElementType::fp32);
  const Index largest =
      std::max({set.e.rows, set.e.columns, set.a.values.columns, set.e.batch.count});
  const std::optional<Linear> form = blas_form_of(set);
  if (!has_types || !form || largest > std::numeric_limits<rocblas_int>::max()) return nullptr;
  return std::make_unique<Rocblas>(*form);
}

}  // namespace wavetile::bench
