// Instantiates a kernel, and registers it for the suites.
#pragma once

#include <wavetile/dispatch/resolve.hpp>

#include "operands.hpp"

namespace wavetile::test {

/// The layouts of A, B and E.
enum Layouts : std::uint8_t { rrr, rrc, rcr, rcc, crr, crc, ccr, ccc };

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
  if (std::is_same_v<Op, Silu>) return "Silu";
  if (std::is_same_v<Op, GeluGradient>) return "GeluGradient";
  return std::is_same_v<Op, Linear> ? "Linear" : "Custom";
}

/// Each gfx9 target gets its own share of the kernels. Shares are named by their target; a GPU
/// build takes that of gfx942, and Hopper's on Hopper. Full tests take all shares. But the
/// simulated targets before gfx950 run much the same code, and each takes only one more, except
/// that gfx942 has its own ways with narrow types.
constexpr bool is_in_share(Arch share, [[maybe_unused]] bool has_narrow_input) {
#ifdef WAVETILE_SIMULATOR
  const Arch own = sim::detail::target;
  const bool is_next =
      (static_cast<int>(own) + 1) % detail::gfx9_arch_count == static_cast<int>(share);
  const bool is_in_full =
      (has_narrow_input && own == Arch::gfx942) || is_next || own == Arch::gfx950;
#else
  const Arch own = Arch::gfx942;
  const bool is_in_full = true;
#endif
  if (share == Arch::sm90) return WAVETILE_CUDA != 0;
  return share == own || (WAVETILE_FULL_TESTS != 0 && is_in_full);
}

/// Whether DTYPES asks for a kernel. Its `fp8` stands for all that have a narrow operand.
constexpr bool is_enabled(ElementType a, ElementType b) {
  if (is_narrow(a) || is_narrow(b)) return WAVETILE_BUILD_FP8 != 0;
  if (a == ElementType::fp32) return WAVETILE_BUILD_FP32 != 0;
  return (a == ElementType::fp16 ? WAVETILE_BUILD_FP16 : WAVETILE_BUILD_BF16) != 0;
}

/// `In` describes both A and B, unless it is a `By`.
template <class In, class Out, Layouts L, class Op, class... Ds>
class Kernel {
 public:
  /// With the library's own choice of kernel.
  template <Arch Share, Math M = Math::precise>
  static void add() {
    if constexpr (is_built(Share)) add_instance(describe<M>({}, M));
  }

  /// Nothing is added if the policy suits none of the build's targets.
  template <Arch Share, Policy P>
  static void add() {
    constexpr bool is_valid = !detail::rule_broken_everywhere(P, layout(0), traits());
    static_assert(!resolve(P, layout(0), Share, traits()).broken);
    if constexpr (is_built(Share) && is_valid) add_instance(describe<P>(P, P.math));
  }

  /// For `grouped_gemm`, with a Policy or a Math. Hopper takes these from every share.
  template <Arch Share, Axis GroupAxis, auto How = Math::precise>
  static void add_grouped([[maybe_unused]] const char* name) {
    if constexpr (is_built(Share) || is_built(Arch::sm90)) {
      if constexpr (std::is_same_v<const decltype(How), const Math>) {
        grouped_instances().push_back(describe<How, GroupAxis>({}, How));
      } else {
        grouped_instances().push_back(describe<How, GroupAxis>(How, How.math));
      }
      grouped_instances().back().name = name;
    }
  }

 private:
  using A = typename Both<In>::A;
  using B = typename Both<In>::B;
  static constexpr bool has_output_scaling = !detail::is_element<Out>;
  using E = typename std::conditional_t<has_output_scaling, Out, Output<Out>>::Element;
  using DIndices = std::index_sequence_for<Ds...>;

  static constexpr bool is_built(Arch share) {
    constexpr ElementType a = detail::element_type_of<typename A::Element>;
    constexpr ElementType b = detail::element_type_of<typename B::Element>;
    return is_enabled(a, b) && is_in_share(share, is_narrow(a) || is_narrow(b));
  }

  static constexpr Layout layout(int bit) {
    return (static_cast<int>(L) >> bit & 1) == 0 ? Layout::row_major : Layout::col_major;
  }

  template <Layout Blocks = Layout::row_major>
  static auto a_view(const Call& call) {
    return A::template view<layout(2), Blocks>(call.a, call.a_blocks, call.a_factors);
  }

  template <Layout Blocks = Layout::row_major>
  static auto b_view(const Call& call) {
    const auto swapped = [](AnyView view) {
      std::swap(view.rows, view.columns);
      return view;
    };
    return transposed(B::template view<detail::transposed(layout(1)), detail::transposed(Blocks)>(
        swapped(call.b), swapped(call.b_blocks), call.b_factors));
  }

  static auto e_view(const Call& call) {
    if constexpr (has_output_scaling) {
      return output(matrix_of<E, layout(0)>(call.e), call.scaling);
    } else {
      return matrix_of<E, layout(0)>(call.e);
    }
  }

  static constexpr detail::ProblemTraits traits() {
    return detail::ProblemOf<decltype(a_view({})), decltype(b_view({})), decltype(e_view({})),
                             decltype(Ds::view({}, {}))...>::traits;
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

  template <std::size_t... Is>
  static auto fusion(const Call& call, std::index_sequence<Is...> /*indices*/) {
    return fuse(functor(call), Ds::view(call.ds[Is], call.d_factors[Is])...);
  }

  /// Returns `use(arguments...)`. Both layouts of block scales share one kernel.
  template <Axis GroupAxis, class Use>
  static auto with_arguments(const Call& call, Use use) {
    if (call.a_blocks.is_row_major() && call.b_blocks.is_row_major()) {
      return with_operands<GroupAxis>(call, use, a_view(call), b_view(call));
    }
    return with_operands<GroupAxis>(call, use, a_view<Layout::col_major>(call),
                                    b_view<Layout::col_major>(call));
  }

  template <Axis GroupAxis, class Use, class ViewA, class ViewB>
  static auto with_operands(const Call& call, Use use, const ViewA& a, const ViewB& b) {
    if constexpr (GroupAxis == Axis::none) {
      return use(a, b, e_view(call), fusion(call, DIndices{}), options_of(call));
    } else {
      return use(groups_in<GroupAxis>(call), a, b, e_view(call), fusion(call, DIndices{}),
                 options_of(call));
    }
  }

  template <auto How, Axis GroupAxis>
  static Status run(const Call& call) {
    return with_arguments<GroupAxis>(call, [](const auto&... arguments) {
      if constexpr (GroupAxis == Axis::none) {
        return gemm<How>(arguments...);
      } else {
        return grouped_gemm<How>(arguments...);
      }
    });
  }

  template <auto How, Axis GroupAxis>
  static std::size_t workspace(const Call& call) {
    return with_arguments<GroupAxis>(
        call, [](const auto&... arguments) { return workspace_size<How>(arguments...); });
  }

  template <auto How, Axis GroupAxis>
  static Info info(const Call& call) {
    return with_arguments<GroupAxis>(
        call, [](const auto&... arguments) { return info_of(kernel_info<How>(arguments...)); });
  }

  template <std::size_t... Is>
  static reference::Estimate estimate(const Call& call, reference::Estimate product,
                                      [[maybe_unused]] const double* ds,
                                      std::index_sequence<Is...> /*indices*/) {
    return reference::estimate(functor(call), product, ds[Is]...);
  }

  /// `How` is a Policy or a Math.
  template <auto How, Axis GroupAxis = Axis::none>
  static Instance describe(std::optional<Policy> policy, Math math) {
    const detail::ProblemTraits callers =
        layout(0) == Layout::row_major ? traits() : transposed(traits());
    return {"",
            callers.a,
            callers.b,
            A::factors,
            B::factors,
            detail::element_type_of<E>,
            has_output_scaling,
            layout(2),
            layout(1),
            layout(0),
            {Ds::spec...},
            functor_name<Op>(),
            detail::ds_may_be_absent<Op>,
            policy,
            math,
            traits(),
            run<How, GroupAxis>,
            workspace<How, GroupAxis>,
            info<How, GroupAxis>,
            [](const Call& call, reference::Estimate product, const double* ds) {
              return estimate(call, product, ds, DIndices{});
            },
            GroupAxis};
  }
};

/// Runs `add` before main.
struct Registration {
  explicit Registration(void (*add)()) noexcept { add(); }
};

}  // namespace wavetile::test
