// Instantiates a kernel, and registers it for the suites.
#pragma once

#include <wavetile/wavetile.hpp>

#include "../support/instance.hpp"

namespace wavetile::test {

/// The layouts of A, B and E.
enum Layouts : std::uint8_t { rrr, rrc, rcr, rcc, crr, crc, ccr, ccc };

template <class T>
using Rows = detail::DTensor<T, DKind::row_major>;
template <class T>
using Columns = detail::DTensor<T, DKind::col_major>;
template <class T>
using PerRow = detail::DTensor<T, DKind::per_row>;
template <class T>
using PerColumn = detail::DTensor<T, DKind::per_column>;
template <class T>
using Scalar = detail::DTensor<T, DKind::scalar>;

/// A user's functor: it has state, and no two of its arguments can be exchanged.
struct Custom {
  float weight;

  WAVETILE_HOST_DEVICE float operator()(float acc, float d0, float d1) const {
    return weight * acc - d0 + fabsf(d1) / 4;
  }
};

template <class Op>
constexpr const char* functor_name() {
  if (std::is_same_v<Op, MultiDAdd>) return "Add";
  if (std::is_same_v<Op, MultiDMultiply>) return "Multiply";
  if (std::is_same_v<Op, Relu>) return "Relu";
  if (std::is_same_v<Op, Gelu>) return "Gelu";
  if (std::is_same_v<Op, FastGelu>) return "FastGelu";
  return std::is_same_v<Op, Linear> ? "Linear" : "Custom";
}

/// Each gfx9 target gets its own share of the kernels, unless the tests are full. Shares are named
/// by their target; a GPU build takes that of gfx942, and Hopper's on Hopper.
constexpr bool is_in_share(Arch share) {
#ifdef WAVETILE_SIMULATOR
  const Arch own = sim::detail::target;
#else
  const Arch own = Arch::gfx942;
#endif
  if (share == Arch::sm90) return WAVETILE_CUDA != 0;
  return WAVETILE_FULL_TESTS != 0 || share == own;
}

template <class In>
inline constexpr bool is_type_enabled = (std::is_same_v<In, fp16>   ? WAVETILE_BUILD_FP16
                                         : std::is_same_v<In, bf16> ? WAVETILE_BUILD_BF16
                                                                    : WAVETILE_BUILD_FP32) != 0;

template <class In, class Out, Layouts L, class Op, class... Ds>
class Kernel {
 public:
  /// With the library's own choice of kernel.
  template <Arch Share>
  static void add() {
    if constexpr (is_type_enabled<In> && is_in_share(Share)) {
      add_instance(describe({}, [](const Call& call) {
        return with_arguments(call, [](const auto&... arguments) { return gemm(arguments...); });
      }));
    }
  }

  /// Nothing is added if the policy suits none of the build's targets.
  template <Arch Share, Policy P>
  static void add() {
    constexpr bool is_valid =
        detail::rule_broken_everywhere(P, layout(0), traits()) == detail::Rule::none;
    static_assert(resolve(P, layout(0), Share, traits()).broken == detail::Rule::none);
    if constexpr (is_type_enabled<In> && is_in_share(Share) && is_valid) {
      add_instance(describe(P, [](const Call& call) {
        return with_arguments(call, [](const auto&... arguments) { return gemm<P>(arguments...); });
      }));
    }
  }

 private:
  using DIndices = std::index_sequence_for<Ds...>;

  static constexpr Layout layout(int bit) {
    return (static_cast<int>(L) >> bit & 1) == 0 ? Layout::row_major : Layout::col_major;
  }

  static constexpr detail::ProblemTraits traits() {
    using Operand = detail::Operand<In, detail::Major::k>;
    return detail::Problem<Operand, Operand, Out, Ds...>::traits;
  }

  static Op functor([[maybe_unused]] const Call& call) {
    if constexpr (std::is_same_v<Op, Linear>) {
      return {call.alpha, call.beta};
    } else if constexpr (std::is_same_v<Op, Custom>) {
      return {call.alpha};
    } else {
      return {};
    }
  }

  template <class T, Layout Order>
  static MatrixView<T, Order> matrix(const AnyView& view) {
    return {static_cast<T*>(const_cast<void*>(view.data)), view.rows, view.columns, view.ld};
  }

  template <class T, DKind K>
  static auto d_view(detail::DTensor<T, K> /*kind*/, const AnyView& view) {
    if constexpr (K == DKind::row_major) {
      return matrix<const T, Layout::row_major>(view);
    } else if constexpr (K == DKind::col_major) {
      return matrix<const T, Layout::col_major>(view);
    } else if constexpr (K == DKind::per_row) {
      return per_row<T>(view.data);
    } else if constexpr (K == DKind::per_column) {
      return per_column<T>(view.data);
    } else {
      return scalar<T>(view.data);
    }
  }

  template <std::size_t... Is>
  static auto fusion(const Call& call, std::index_sequence<Is...> /*indices*/) {
    return fuse(functor(call), d_view(Ds{}, call.ds[Is])...);
  }

  template <class Gemm>
  static Status with_arguments(const Call& call, Gemm gemm) {
    return gemm(matrix<const In, layout(2)>(call.a), matrix<const In, layout(1)>(call.b),
                matrix<Out, layout(0)>(call.e), fusion(call, DIndices{}),
                Options{.stream = static_cast<Stream>(call.stream)});
  }

  template <std::size_t... Is>
  static reference::Estimate estimate(const Call& call, reference::Estimate product,
                                      [[maybe_unused]] const double* ds,
                                      std::index_sequence<Is...> /*indices*/) {
    return reference::estimate(functor(call), product, ds[Is]...);
  }

  static Instance describe(std::optional<Policy> policy, Status (*run)(const Call&)) {
    return {"",
            detail::element_type_of<In>,
            detail::element_type_of<Out>,
            layout(2),
            layout(1),
            layout(0),
            {DSpec{detail::element_type_of<typename Ds::Element>, Ds::kind}...},
            functor_name<Op>(),
            detail::is_built_in<Op>,
            policy,
            traits(),
            run,
            [](const Call& call, reference::Estimate product, const double* ds) {
              return estimate(call, product, ds, DIndices{});
            }};
  }
};

/// Runs `add` before main.
struct Registration {
  explicit Registration(void (*add)()) noexcept { add(); }
};

}  // namespace wavetile::test
