// From the arguments of `quantize` and `dequantize` to their passes: the checks, and then the work.
#pragma once

#include <type_traits>
#include <wavetile/convert/groups.hpp>
#include <wavetile/convert/measure.hpp>
#include <wavetile/convert/one_pass.hpp>
#include <wavetile/convert/reorder.hpp>
#include <wavetile/dispatch/backend.hpp>
#include <wavetile/problem/arguments.hpp>
#include <wavetile/problem/check_reach.hpp>
#include <wavetile/problem/check_view.hpp>

#if WAVETILE_CUDA
#include <wavetile/sm90/target/lanes.hpp>
#else
#include <wavetile/gfx9/target/lanes.hpp>
#endif

namespace wavetile::detail {

/// With no GEMM to say which extent is K, the extents of the MX or group scales do.
template <class View>
AnyScaled any_quantized(const View& view) {
  const AnyScaled along_rows = any_scaled(view, Depth::columns);
  const AnyView& values = along_rows.values;
  const AnyView& scales = along_rows.blocks;
  // A single row has one row of scales either way.
  const bool runs_down =
      (along_rows.is_mx() || along_rows.has_groups) &&
      (scales.rows != values.rows || (values.rows == 1 && scales.columns == values.columns));
  return runs_down ? any_scaled(view, Depth::rows) : along_rows;
}

inline Status check_conversion(const AnyScaled& source, const AnyScaled& target,
                               const convert::OnHost& /*host*/) {
  const AnyView& from = source.values;
  const AnyView& to = target.values;
  if (Status status = check_extents("source", from); !status.ok()) return status;
  if (to.rows != from.rows || to.columns != from.columns) {
    return failure(StatusCode::invalid_extent, "target: extents ", extents_of(to),
                   " must equal those of the source, ", extents_of(from));
  }
  constexpr const char* reason = "that of the target";
  if (Status status = check_batch("target", to); !status.ok()) return status;
  if (Status s = check_batch_counts("source", source, to.batch.count, reason); !s.ok()) return s;
  if (Status s = check_batch_counts("target", target, to.batch.count, reason); !s.ok()) return s;
  const Array<Written, 4> written{{{"target", to},
                                   {"target's scales", target.factors},
                                   {"target's scales", target.blocks},
                                   {"target's zeros", target.zeros}}};
  Status status = check_batched_output("target", to);
  if (status.ok()) status = check_scales("target", target, {written.items, 1});
  for (int i = 2; i < 4 && status.ok() && written[i].view.data != nullptr; ++i)
    status = check_apart(written[i].name, written[i].view, {written.items + 1, i - 1});
  return status.ok() ? check_input("source", source, {written.items, 4}) : status;
}

inline Status check_conversion(const AnyScaled& source, const AnyScaled& target,
                               const convert::OnDevice& device) {
  Status status = check_conversion(source, target, convert::OnHost{});
  if (status.ok()) status = check_reach("source", source, device.stream());
  return status.ok() ? check_reach("target", target, device.stream()) : status;
}

/// The matrices of a batch may share a single scale, which then suits all of them, but no others.
inline Status check_chosen_scales(const AnyScaled& target, bool are_writable) {
  if (!are_writable) {
    return failure(StatusCode::invalid_pointer,
                   "target's scales: they are const, so the rule must be ScaleRule::given");
  }
  const AnyView& scales = target.has_blocks() ? target.blocks : target.factors;
  const bool is_single = !target.has_blocks() && !target.has_line_factors;
  if (is_single && scales.type != ElementType::fp32) {
    return failure(
        StatusCode::unsupported_problem,
        "target's scales: one for all must be a float, unless the rule is ScaleRule::given");
  }
  if (is_single && scales.batch_stride() == 0) return check_output("target's scales", scales);
  const Status status = check_batched_output("target's scales", scales);
  return status.ok() && target.has_zeros ? check_batched_output("target's zeros", target.zeros)
                                         : status;
}

template <class Wide, class Narrow>
constexpr bool require_conversion() {
  constexpr bool are_views = is_matrix_view<Wide> && is_matrix_input<Narrow>;
  static_assert(are_views,
                "wavetile: quantize and dequantize take a plain view, and one that may be scaled, "
                "block_scaled, group_scaled or mx");
  if constexpr (are_views) {
    constexpr bool types_suit = is_wide(type_in<Wide>) && is_quantized(type_in<Narrow>);
    static_assert(
        types_suit,
        "wavetile: quantize goes from float, fp16 or bf16 to a type of 8 bits or fewer, and "
        "dequantize goes back");
    return types_suit;
  }
  return false;
}

/// The scales that `quantize` sets: its target's blocks, or else its factors.
template <class Parts>
constexpr auto scales_in(const Parts& parts) {
  if constexpr (Parts::has_blocks) {
    return parts.blocks.view;
  } else if constexpr (Parts::has_factors) {
    return parts.factors;
  } else {
    return BroadcastView<float, Broadcast::scalar>{};
  }
}

/// `view` is the block scales of `matrix`, or its zeros.
template <class Scale>
convert::ScaleGrid<Scale> grid_of(const AnyView& view, const AnyScaled& matrix) {
  if (!matrix.has_blocks()) return {};
  return convert::ScaleGrid<Scale>::of_blocks(convert::Strided<Scale>::of(view), matrix.block_rows,
                                              matrix.block_columns);
}

/// The type of a view's factors, or of its zeros, or void.
template <class Scales>
struct ElementIn {
  using Type = typename Scales::Element;
};
template <>
struct ElementIn<NoScales> {
  using Type = void;
};

template <class Parts>
constexpr auto zeros_in([[maybe_unused]] const Parts& parts) {
  if constexpr (is_group_grid<decltype(Parts::blocks)>) {
    return parts.blocks.zeros;
  } else {
    return NoScales{};
  }
}

template <class Parts>
using FactorIn = typename ElementIn<decltype(Parts::factors)>::Type;
template <class Parts>
using ZeroIn = typename ElementIn<decltype(zeros_in(Parts{}))>::Type;

/// The pass from `source` to `target`, of which the one of the types in `Parts` has the scales.
template <convert::Direction Way, class From, class To, class Parts>
auto conversion_of(const AnyScaled& source, const AnyScaled& target) {
  constexpr bool quantizes = Way == convert::Direction::quantize;
  // Alone, they are what `quantize` sets.
  constexpr bool takes_factors_as_blocks = quantizes && !Parts::has_blocks;
  using Scale = const typename decltype(scales_in(Parts{}))::Element;
  using Zeros = std::conditional_t<std::is_void_v<ZeroIn<Parts>>, convert::NoZeros,
                                   convert::ZeroGrid<const ZeroIn<Parts>>>;
  using Work =
      convert::Conversion<Way, From, To, std::remove_const_t<Scale>,
                          std::conditional_t<takes_factors_as_blocks, void, FactorIn<Parts>>, 0,
                          Zeros>;
  const AnyScaled& narrow = quantizes ? target : source;
  Work work{convert::Strided<const From>::of(source.values),
            convert::Strided<To>::of(target.values),
            takes_factors_as_blocks ? convert::ScaleGrid<Scale>::of_factors(narrow.factors)
                                    : grid_of<Scale>(narrow.blocks, narrow)};
  if constexpr (Work::has_factors) work.factors = work.factors.of_factors(narrow.factors);
  if constexpr (Work::has_zeros) work.zeros = {grid_of<const ZeroIn<Parts>>(narrow.zeros, narrow)};
  return work;
}

template <class Parts>
inline constexpr bool is_row_major = decltype(Parts::values)::layout == Layout::row_major;

/// Whether a workgroup can take whole groups: blocks, or the lines of the target as it lies.
template <class Parts>
constexpr bool suits_one_pass() {
  using Scale = typename decltype(scales_in(Parts{}))::Element;
  if constexpr (Parts::has_blocks) {
    return !decltype(Parts::blocks)::has_groups && !Parts::has_factors &&
           !is_half(element_type_of<Scale>);
  } else {
    return std::is_same_v<Scale, float> &&
           decltype(scales_in(Parts{}))::broadcast ==
               (is_row_major<Parts> ? Broadcast::per_row : Broadcast::per_column);
  }
}

template <class Parts, class Work>
void quantize_at_once(const convert::BatchExecutor<convert::OnDevice>& batch, const Work& given) {
  const Work work = is_row_major<Parts> ? given : given.transposed();
  const auto go = [&]<class Groups>(Groups /*groups*/) {
    convert::quantize_in_one_pass<backend::Lanes, Groups>(batch, work);
  };
  using Grid = decltype(Parts::blocks);
  if constexpr (!Parts::has_blocks) {
    go(convert::LargeGroups<0>{});
  } else if constexpr (Grid::is_mx) {
    work.grid.row_shift == 0 ? go(convert::BlocksAcross<mx_block>{})
                             : go(convert::BlocksDown<mx_block>{});
  } else if constexpr (Grid::rows == Grid::columns) {
    go(convert::LargeGroups<float_block>{});
  } else if constexpr ((Grid::rows == 1) == is_row_major<Parts>) {
    go(convert::LargeGroups<1>{});
  } else {
    go(convert::BlocksDown<float_block>{});
  }
}

/// Sets the scales of `to` in passes of their own, and first any factors above its groups.
template <class Parts, class From, class Scale, class Executor>
void choose_all(const convert::BatchExecutor<Executor>& batch,
                const convert::Strided<const From>& values, const convert::ScaleGrid<Scale>& grid,
                const AnyScaled& to, ScaleRule rule) {
  constexpr Scaling scaling = scaling_in<Parts>;
  if constexpr (scaling == Scaling::mx || (std::is_same_v<Scale, float> && !has_groups(scaling))) {
    convert::choose_scales(batch, values, grid, to.values.type, rule);
  } else {
    constexpr bool has_two_levels = Parts::has_blocks && Parts::has_factors;
    using Factor = std::conditional_t<has_two_levels, FactorIn<Parts>, float>;
    convert::ChooseGroups<From, Scale, Factor, ZeroIn<Parts>> choose{values, grid,           {},
                                                                     {},     to.values.type, rule};
    choose.zeros = choose.zeros.of(to.zeros);
    if constexpr (has_two_levels) {
      choose.factors = choose.factors.of_factors(to.factors);
      if constexpr (std::is_same_v<Factor, float> && is_writable<decltype(Parts::factors)>) {
        if (const auto factors = convert::ScaleGrid<float>::of_factors(to.factors);
            to.factors.data != nullptr) {
          convert::choose_scales(batch, values, factors, to.values.type, rule);
          const Index count = factors.scales.batch_stride == 0 ? 1 : batch.batches;
          const float room = std::is_same_v<Scale, e4m3> && rule == ScaleRule::automatic ? 448 : 1;
          convert::BatchExecutor<Executor>{batch.executor, count}.for_each(
              factors.scales.rows * factors.scales.columns,
              convert::LeaveRoom{factors.scales, room});
        }
      }
    }
    if (!to.zeros.is_row_major()) choose = choose.transposed();
    batch.for_each(choose.grid.scales.rows * choose.pairs_per_row(), choose);
  }
}

template <class Executor, class Source, class Target>
Status quantize_with(Executor& executor, const Source& source, const Target& target,
                     ScaleRule rule) {
  if constexpr (require_conversion<Source, Target>()) {
    using Parts = PartsOf<Target>;
    using Scales = decltype(scales_in(Parts{}));
    using Scale = typename Scales::Element;
    using From = typename Source::Element;
    using To = typename Parts::Element;
    static_assert(is_writable<ValuesOf<Target>>, "wavetile: the target must not view const memory");
    static_assert(!Parts::has_blocks || !Parts::has_factors || has_groups(scaling_in<Parts>),
                  "wavetile: quantize sets one level of scales, or two if one is of groups");
    constexpr bool is_unsigned = std::is_same_v<To, uint4> || std::is_same_v<To, std::uint8_t>;
    static_assert(!is_unsigned || !is_scaled_view<Target> || has_zeros(scaling_in<Parts>),
                  "wavetile: quantize needs zeros for an unsigned target, which would otherwise "
                  "lose every negative value");
    const AnyScaled from = any_quantized(source);
    const AnyScaled to = any_quantized(target);
    if (Status status = check_conversion(from, to, executor); !status.ok()) return status;
    const auto grid = to.has_blocks() ? grid_of<Scale>(to.blocks, to)
                                      : convert::ScaleGrid<Scale>::of_factors(to.factors);
    const auto work = conversion_of<convert::Direction::quantize, From, To, Parts>(from, to);
    const convert::BatchExecutor<Executor> batch{executor, to.values.batch.count};
    if (rule != ScaleRule::given && grid.scales.data != nullptr && batch.batches > 0) {
      bool are_writable = is_writable<Scales>;  // NOLINT(misc-const-correctness): zeros count too
      if constexpr (has_zeros(scaling_in<Parts>))
        are_writable &= is_writable<decltype(zeros_in(Parts{}))>;
      if (Status status = check_chosen_scales(to, are_writable); !status.ok()) return status;
      if constexpr (std::is_same_v<Executor, convert::OnDevice> && suits_one_pass<Parts>()) {
        quantize_at_once<Parts>(
            batch, convert::Quantizing<From, To, Scale>{work.source, work.target, grid, rule});
        return executor.status();
      } else {
        choose_all<Parts>(batch, work.source, grid, to, rule);
      }
    }
    run_conversion(batch, work, to.values.is_row_major());
  }
  return executor.status();
}

template <class Executor, class Source, class Target>
Status dequantize_with(Executor& executor, const Source& source, const Target& target) {
  if constexpr (require_conversion<Target, Source>()) {
    static_assert(is_writable<Target>, "wavetile: the target must not view const memory");
    const AnyScaled from = any_quantized(source);
    const AnyScaled to = any_quantized(target);
    if (Status status = check_conversion(from, to, executor); !status.ok()) return status;
    const convert::BatchExecutor<Executor> batch{executor, to.values.batch.count};
    run_conversion(batch,
                   conversion_of<convert::Direction::dequantize, typename Source::Element,
                                 typename Target::Element, PartsOf<Source>>(from, to),
                   to.values.is_row_major());
  }
  return executor.status();
}

template <class Executor, class Scales>
Status unswizzle_with(Executor& executor, const void* swizzled, const Scales& scales) {
  constexpr bool are_bytes =
      is_matrix_view<Scales> &&
      (type_in<Scales> == ElementType::e8m0 || type_in<Scales> == ElementType::e4m3) &&
      is_writable<Scales>;
  static_assert(are_bytes, "wavetile: unswizzle fills a writable matrix of e8m0 or e4m3");
  if constexpr (are_bytes) {
    const AnyView to = any_view(scales);
    Status status = check_extents("target", to);
    if (status.ok()) status = check_batched_output("target", to);
    if (!status.ok() || to.is_empty()) return status;
    const convert::Unswizzle body{static_cast<const std::uint8_t*>(swizzled),
                                  convert::Strided<std::uint8_t>::of(to)};
    const AnyView from = any_view(row_major<e8m0>(swizzled, to.batch.count, body.matrix_size()));
    status = check_input("source", from, {Array<Written, 1>{{{"target", to}}}.items, 1});
    if constexpr (std::is_same_v<Executor, convert::OnDevice>) {
      if (status.ok()) status = check_reach("source", from, executor.stream());
      if (status.ok()) status = check_reach("target", to, executor.stream());
    }
    if (!status.ok()) return status;
    convert::BatchExecutor<Executor>{executor, to.batch.count}.for_each(to.rows * to.columns, body);
  }
  return executor.status();
}

}  // namespace wavetile::detail
