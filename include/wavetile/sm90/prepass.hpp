// Operands that wgmma cannot read are first widened or transposed into the workspace.
#pragma once

#include <cstddef>
#include <cstdint>
#include <wavetile/convert/passes.hpp>
#include <wavetile/core/sm90_rules.hpp>

namespace wavetile::detail::sm90 {

/// Hands out parts of a workspace. Given none, it only counts.
class Carver {
 public:
  explicit Carver(void* workspace) : start_(reinterpret_cast<std::uintptr_t>(workspace)) {}

  void* take(Index bytes) {
    const std::uintptr_t part = round_up(start_, alignment) + used_;
    used_ += round_up(static_cast<std::size_t>(bytes), alignment);
    return reinterpret_cast<void*>(part);  // NOLINT(performance-no-int-to-ptr)
  }

  /// With room to align the start.
  [[nodiscard]] std::size_t bytes() const { return used_ == 0 ? 0 : used_ + alignment; }

 private:
  static constexpr std::size_t alignment = 256;
  std::uintptr_t start_;
  std::size_t used_ = 0;
};

/// An executor that runs nothing.
struct DryRun {
  template <class Body>
  void for_each(Index /*count*/, const Body& /*body*/) const {}
};

/// `rows` x `k` of `source`, as the operand that wgmma multiplies in type `Multiplied`.
template <ElementType Multiplied, class Source, class Executor>
auto prepass(const Source& source, [[maybe_unused]] Index rows, [[maybe_unused]] Index k,
             [[maybe_unused]] Carver& workspace, [[maybe_unused]] Executor& executor) {
  constexpr OperandRoute route = route_to(Multiplied, Source::scaling);
  if constexpr (!needs_prepass(Source::traits, route)) {
    return source;
  } else {
    using From = typename Source::Element;
    using To = ElementOf<Multiplied>;
    constexpr Major major = after_prepass(Source::traits, route).major;
    constexpr Scaling scaling = after_prepass(Source::traits, route).scaling;
    const auto rows_by_k = [&]<class T>(T* data, Index ld, Major its) {
      return convert::Strided<T>{data, rows, k, its == Major::k ? ld : 1, its == Major::k ? 1 : ld};
    };
    // Lines start on whole cache lines.
    const Index ld = round_up(major == Major::k ? k : rows, 128 / bytes_of<To>);
    auto* data =
        static_cast<To*>(workspace.take((major == Major::k ? rows : k) * ld * bytes_of<To>));
    const auto from = rows_by_k(source.data, source.ld, Source::major);
    const auto to = rows_by_k(data, ld, major);

    if constexpr (std::is_same_v<From, To>) {
      const convert::TransposePatches<To> transpose{from.transposed(), to};
      executor.for_each(transpose.count(), transpose);
    } else {
      convert::ScaleGrid<const e8m0> scales;
      if (route.scales == ScaleUse::folded) {
        const auto& [codes, row_stride, k_stride] = source.scales;
        scales = convert::ScaleGrid<const e8m0>::of_blocks(
            {static_cast<const e8m0*>(codes), rows, k / mx_block, row_stride, k_stride}, 1,
            mx_block);
      }
      const convert::Conversion<convert::Direction::dequantize, From, To, e8m0> work{from, to,
                                                                                     scales};
      run_conversion(executor, work, major == Major::k);
    }
    return Operand<To, major, scaling>{data, ld, source.scales};
  }
}

}  // namespace wavetile::detail::sm90
