// Checks results in fp64, on the device: each element, or for the largest a sample of the tiles.
#pragma once

#include <wavetile/reference/estimate.hpp>

#include "operands.hpp"

namespace wavetile::bench {

/// The product of the first set of operands, computed once for all who are checked against it.
class Reference {
 public:
  explicit Reference(const Operands& operands);

  /// Poisons E, calls `enqueue(set, stream)`, and returns what is wrong, or nothing.
  /// `product_rounding` is the relative error of a product that is stored before the epilogue.
  template <class Enqueue>
  [[nodiscard]] std::string check(const Enqueue& enqueue, double product_rounding = 0) const {
    operands_.poison_result();
    const Status status = enqueue(operands_.first(), Stream{});
    if (!status.ok()) return status.message();
    const Index wrong = count_wrong(product_rounding);
    return wrong == 0 ? "" : detail::concat(wrong, " elements are wrong");
  }

 private:
  [[nodiscard]] Index count_wrong(double product_rounding) const;

  const Operands& operands_;
  DeviceBuffer<reference::Estimate> product_;
};

}  // namespace wavetile::bench
