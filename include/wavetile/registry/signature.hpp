// What an instance computes: its types, layouts and fusion, whatever its policy.
#pragma once

#include <cstdint>
#include <wavetile/problem/prepacked.hpp>
#include <wavetile/problem/problem.hpp>

namespace wavetile::detail {

/// The scales of A or B.
enum class Scales : std::uint8_t {
  plain,  ///< None, or for a narrow type one that may be null.
  lines,  ///< One for each row of A, or column of B.
  row_blocks,
  square_blocks,
  mx,
  one,     ///< For an integer type, whose plain form has none.
  groups,  ///< As `group_scaled` has them.
  nv,      ///< Groups of 16 with e4m3 scales, and one float for all.
};

enum class Zeros : std::uint8_t { none, like_elements, like_scales };

struct InputType {
  ElementType element = ElementType::fp16;
  Scales scales = Scales::plain;

  /// Of the scales, unless they are MX's or NVFP4's.
  ElementType scale = ElementType::fp32;
  /// For `groups`. With 0, one spans all of K.
  int group = 0;
  Zeros zeros = Zeros::none;

  constexpr bool operator==(const InputType&) const = default;

  [[nodiscard]] constexpr bool has_scalar() const {
    return (scales == Scales::plain && is_narrow(element)) || scales == Scales::one ||
           scales == Scales::nv;
  }

  [[nodiscard]] constexpr bool has_groups() const {
    return scales == Scales::groups || scales == Scales::nv;
  }

  /// The elements along K that share a scale, if any do.
  [[nodiscard]] constexpr int depth() const {
    return scales == Scales::groups && group == 0 ? whole_depth : scale_depth(scaling());
  }

  [[nodiscard]] constexpr ElementType zero_type() const {
    return zeros == Zeros::like_scales ? scale : element;
  }

  [[nodiscard]] constexpr Scaling scaling() const {
    switch (scales) {
      case Scales::mx: return Scaling::mx;
      case Scales::row_blocks: return with_scale_type(Scaling::row_blocks, scale);
      case Scales::square_blocks: return with_scale_type(Scaling::square_blocks, scale);
      case Scales::nv: return with_scale_type(with_depth(Scaling::groups, 16), ElementType::e4m3);
      case Scales::groups: break;
      default: return Scaling::none;
    }
    const Scaling own =
        with_scale_type(with_depth(Scaling::groups, group == 0 ? whole_depth : group), scale);
    return zeros == Zeros::none ? own : with_zeros(own, zero_type());
  }
};

/// The Ds have the type of E.
struct Types {
  InputType a{};
  InputType b{};
  ElementType e = ElementType::fp16;

  constexpr bool operator==(const Types&) const = default;
};

struct Layouts {
  Layout a = Layout::row_major;
  Layout b = Layout::col_major;
  Layout e = Layout::row_major;
  /// It is then column-major in name.
  bool is_b_prepacked = false;

  constexpr bool operator==(const Layouts&) const = default;
};

enum class Functor : std::uint8_t {
  add,
  multiply,
  relu,
  gelu,
  fast_gelu,
  linear,
  silu,
  gelu_gradient,
  swiglu,
  geglu
};

inline constexpr int max_ds = 4;

struct DKinds {
  int count = 0;
  Array<DKind, max_ds> kinds{};

  constexpr void add(DKind kind) { kinds[count++] = kind; }

  constexpr bool operator==(const DKinds& other) const {
    for (int i = 0; i < count; ++i) {
      if (kinds[i] != other.kinds[i]) return false;
    }
    return count == other.count;
  }
};

struct Signature {
  Types types{};
  Layouts layouts{};
  Functor functor = Functor::add;
  DKinds ds{};
  Math math = Math::precise;
  Axis group_axis = Axis::none;

  constexpr bool operator==(const Signature&) const = default;

  [[nodiscard]] constexpr bool is_fused() const { return functor != Functor::add || ds.count > 0; }
  /// B and the D are then gated.
  [[nodiscard]] constexpr bool is_gated() const {
    return functor == Functor::swiglu || functor == Functor::geglu;
  }
  [[nodiscard]] constexpr int branches() const { return is_gated() ? 2 : 1; }
  /// The others have a row-major E, and do not serve their transposed products.
  [[nodiscard]] constexpr bool is_plain() const {
    return !is_gated() && group_axis == Axis::none && !layouts.is_b_prepacked;
  }
};

constexpr DKind full_kind(Layout layout) {
  return layout == Layout::row_major ? DKind::row_major : DKind::col_major;
}

constexpr bool is_full(DKind kind) { return kind == DKind::row_major || kind == DKind::col_major; }

constexpr DKind transposed(DKind kind) {
  constexpr Array<DKind, 5> opposite{DKind::col_major, DKind::row_major, DKind::per_column,
                                     DKind::per_row, DKind::scalar};
  return opposite[static_cast<int>(kind)];
}

/// That of the transposed product, on the same memory.
constexpr Signature transposed(Signature signature) {
  if (!signature.is_plain()) return signature;
  const Types types = signature.types;
  const Layouts layouts = signature.layouts;
  signature.types = {types.b, types.a, types.e};
  signature.layouts = {transposed(layouts.b), transposed(layouts.a), transposed(layouts.e)};
  for (int i = 0; i < signature.ds.count; ++i) {
    signature.ds.kinds[i] = transposed(signature.ds.kinds[i]);
  }
  return signature;
}

/// The one of a product and its transpose whose E is row-major, as kernels see it.
constexpr Signature upright(const Signature& signature) {
  return signature.layouts.e == Layout::row_major ? signature : transposed(signature);
}

/// What the policy rules are asked about. `instance` asserts that its views come to the same.
constexpr ProblemTraits traits_of(const Signature& given) {
  const auto [types, layouts, functor, ds, math, group_axis] = upright(given);
  const int branches = given.branches();
  ProblemTraits traits{{types.a.element, layouts.a == Layout::row_major ? Major::k : Major::mn,
                        beside(types.a.scaling(), types.a.element, types.b.element)},
                       {types.b.element, layouts.b == Layout::col_major ? Major::k : Major::mn,
                        beside(types.b.scaling(), types.b.element, types.a.element)},
                       types.e};
  traits.b.branches = branches;
  traits.b.is_prepacked = layouts.is_b_prepacked && is_reordered(bit_width(traits.b.type));
  traits.outputs.are_halves = is_half(types.e);
  traits.outputs.is_plain = branches == 1;
  for (int i = 0; i < ds.count; ++i) {
    if (is_full(ds.kinds[i])) {
      traits.full_d_bytes += branches * size_of(types.e);
    } else {
      (ds.kinds[i] == DKind::scalar ? traits.scalar_ds : traits.vector_ds) += branches;
    }
  }
  const auto add_scales = [&](const InputType& input, int count) {
    traits.scalar_ds += input.has_scalar() ? count : 0;
    traits.vector_ds += input.scales == Scales::lines ? count : 0;
  };
  add_scales(types.a, 1);
  add_scales(types.b, branches);
  return traits;
}

/// All that an instance's name says.
struct InstanceSpec {
  Signature signature{};
  /// The library picks among its own kernels, as `gemm` does with no policy.
  bool is_default = false;
  Policy policy{};  ///< Its math is the signature's.

  constexpr bool operator==(const InstanceSpec&) const = default;
};

constexpr InstanceSpec upright(const InstanceSpec& spec) {
  if (spec.signature.layouts.e == Layout::row_major) return spec;
  return {transposed(spec.signature), spec.is_default, transposed(spec.policy)};
}

constexpr InstanceSpec default_spec(const Signature& signature) {
  return {signature, true, {.math = signature.math}};
}

}  // namespace wavetile::detail
