// The GPU vendor's GEMM. A program links one of blaslt.cpp, rocblas.cpp and no_vendor.cpp.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "operands.hpp"

namespace wavetile::bench {

/// For one problem, whose E is column-major.
class VendorGemm {
 public:
  VendorGemm() = default;
  VendorGemm(const VendorGemm&) = delete;
  VendorGemm& operator=(const VendorGemm&) = delete;
  virtual ~VendorGemm() = default;

  [[nodiscard]] virtual int algorithms() const = 0;
  virtual Status run(const Arguments& set, int algorithm, Stream stream) = 0;
};

/// A D after the bias, which the signature does not count, receives the input of FastGelu. It lies
/// as E does.
inline constexpr int kept_input = 1;

/// Empty if the program has no vendor's library.
std::string vendor_name();
std::string vendor_version();

/// Null unless the vendor has a kernel for all of the problem, with its fusion.
std::unique_ptr<VendorGemm> find_vendor_gemm(const Arguments& set);

/// BLAS's alpha and beta, if they are all that the fusion amounts to.
inline std::optional<Linear> blas_form_of(const Arguments& set) {
  const auto [types, layouts, functor, ds, math, group_axis] = set.signature;
  if (ds.count > 1 || (ds.count == 1 && ds.kinds[0] != detail::DKind::col_major)) return {};
  const Linear form = functor == detail::Functor::linear ? set.linear : Linear{1, 1};
  if (functor != detail::Functor::linear && functor != detail::Functor::add) return {};
  return Linear{form.alpha, ds.count == 0 ? 0 : form.beta};
}

}  // namespace wavetile::bench
