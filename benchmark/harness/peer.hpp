// What a user of the vendor's library would run for a case: its GEMM, after dequantising MX
// operands to bf16, and before one elementwise kernel for a fusion that it lacks.
#pragma once

#include "vendor.hpp"

namespace wavetile::bench {

class Peer {
 public:
  /// Times the vendor's algorithms, and keeps the fastest.
  explicit Peer(const Operands& operands);

  [[nodiscard]] bool exists() const { return gemm_ != nullptr; }

  [[nodiscard]] Status operator()(const Arguments& set, Stream stream) const;

  /// The relative error that the product may take on before the fusion is applied.
  [[nodiscard]] double product_rounding() const;

  /// The kernels around the vendor's, and the bytes that they move.
  [[nodiscard]] Status run_helpers(const Arguments& set, Stream stream) const;
  [[nodiscard]] double helper_bytes() const { return helper_bytes_; }

 private:
  [[nodiscard]] Arguments vendors_part_of(const Arguments& set) const;

  Signature signature_;
  bool dequantizes_ = false;
  bool ends_elementwise_ = false;
  int algorithm_ = 0;
  double helper_bytes_ = 0;
  DeviceBuffer<bf16> wide_a_;
  DeviceBuffer<bf16> wide_b_;
  std::unique_ptr<VendorGemm> gemm_;
};

}  // namespace wavetile::bench
