// One problem to measure.
#pragma once

#include <algorithm>
#include <string>
#include <wavetile/registry/names.hpp>

namespace wavetile::bench {

using detail::Signature;

struct Size {
  Index m = 0;
  Index n = 0;
  Index k = 0;
  Index batch = 1;

  bool operator==(const Size&) const = default;

  [[nodiscard]] Index results() const { return batch * m * n; }
  [[nodiscard]] double flops() const {
    return 2 * static_cast<double>(results()) * static_cast<double>(k);
  }

  /// Why no tool takes this size, or null. The limit keeps counts of elements in 64 bits.
  [[nodiscard]] detail::Fault fault() const {
    if (m < 1 || n < 1 || k < 1 || batch < 1) return "m, n, k and batch must be at least 1";
    const auto real = [](Index extent) { return static_cast<double>(extent); };
    const double each = std::max({real(m) * real(n), real(m) * real(k), real(n) * real(k)});
    return each * real(batch) > 0x1p40 ? "A, B and E may each have at most 2^40 elements" : nullptr;
  }
};

inline std::string text_of(const Size& size) {
  return detail::concat(size.m, "x", size.n, "x", size.k,
                        size.batch == 1 ? "" : detail::concat(" batch ", size.batch));
}

/// A batch of dense matrices, or so many groups that cut one of the extents. n counts results.
struct Case {
  Signature signature{};
  Size size{};

  bool operator==(const Case&) const = default;

  [[nodiscard]] double flops() const {
    const bool is_grouped = signature.group_axis != detail::Axis::none;
    return Size{size.m, size.n, size.k, is_grouped ? 1 : size.batch}.flops() * signature.branches();
  }
};

}  // namespace wavetile::bench
