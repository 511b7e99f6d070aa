// From the arguments of `quantize` and `dequantize` to their passes: the checks, and then the work.
#pragma once

#include <type_traits>
#include <wavetile/convert/measure.hpp>
#include <wavetile/convert/one_pass.hpp>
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

/// With no GEMM to say which extent is K, the extents of the MX scales do.
template <class View>
AnyScaled any_quantized(const View& view) {
  const AnyScaled along_rows = any_scaled(view, Depth::columns);
  const AnyView& values = along_rows.values;
  const AnyView& scales = along_rows.blocks;
  // A single row has one row of scales either way.
  const bool runs_down =
      along_rows.is_mx() &&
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
  const Array<Written, 2> written{
      {{"target", to}, {"target's scales", target.has_blocks() ? target.blocks : target.factors}}};
  if (Status status = check_batched_output("target", to); !status.ok()) return status;
  if (Status status = check_scales("target", target, {written.items, 1}); !status.ok())
    return status;
  return check_input("source", source, {written.items, 2});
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
  if (is_single && scales.batch_stride() == 0) return check_output("target's scales", scales);
  return check_batched_output("target's scales", scales);
}

template <class Wide, class Narrow>
constexpr bool require_conversion() {
  constexpr bool are_views = is_matrix_view<Wide> && is_matrix_input<Narrow>;
  static_assert(are_views,
                "wavetile: quantize and dequantize take a plain view, and one that may be scaled, "
                "block_scaled or mx");
  if constexpr (are_views) {
    constexpr bool types_suit = is_wide(type_in<Wide>) && is_narrow(type_in<Narrow>);
    static_assert(types_suit,
                  "wavetile: quantize goes from float, fp16 or bf16 to FP8, FP6 or FP4, and "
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

template <class Scale>
convert::ScaleGrid<Scale> block_grid_of(const AnyScaled& matrix) {
  if (!matrix.has_blocks()) return {};
  return convert::ScaleGrid<Scale>::of_blocks(convert::Strided<Scale>::of(matrix.blocks),
                                              matrix.block_rows, matrix.block_columns);
}

template <class Parts>
inline constexpr bool is_row_major = decltype(Parts::values)::layout == Layout::row_major;

/// Whether a workgroup can take whole groups: blocks, or the lines of the target as it lies.
template <class Parts>
constexpr bool suits_one_pass() {
  if constexpr (Parts::has_blocks) {
    return true;
  } else {
    return decltype(scales_in(Parts{}))::broadcast ==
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
    static_assert(!Parts::has_blocks || !Parts::has_factors,
                  "wavetile: quantize sets one level of scales");
    const AnyScaled from = any_quantized(source);
    const AnyScaled to = any_quantized(target);
    if (Status status = check_conversion(from, to, executor); !status.ok()) return status;

    const auto grid = to.has_blocks() ? block_grid_of<Scale>(to)
                                      : convert::ScaleGrid<Scale>::of_factors(to.factors);
    const auto values = convert::Strided<const From>::of(from.values);
    const auto codes = convert::Strided<To>::of(to.values);
    const convert::BatchExecutor<Executor> batch{executor, to.values.batch.count};
    if (rule != ScaleRule::given && grid.scales.data != nullptr && batch.batches > 0) {
      if (Status status = check_chosen_scales(to, is_writable<Scales>); !status.ok()) return status;
      if constexpr (std::is_same_v<Executor, convert::OnDevice> && suits_one_pass<Parts>()) {
        quantize_at_once<Parts>(batch,
                                convert::Quantizing<From, To, Scale>{values, codes, grid, rule});
        return executor.status();
      } else {
        convert::choose_scales(batch, values, grid, element_type_of<To>, rule);
      }
    }
    const convert::Conversion<convert::Direction::quantize, From, To, Scale> work{values, codes,
                                                                                  grid.read_only()};
    run_conversion(batch, work, to.values.is_row_major());
  }
  return executor.status();
}

template <class Executor, class Source, class Target>
Status dequantize_with(Executor& executor, const Source& source, const Target& target) {
  if constexpr (require_conversion<Target, Source>()) {
    using Scale = typename decltype(scales_in(PartsOf<Source>{}))::Element;
    using From = typename Source::Element;
    using To = typename Target::Element;
    static_assert(is_writable<Target>, "wavetile: the target must not view const memory");
    const AnyScaled from = any_quantized(source);
    const AnyScaled to = any_quantized(target);
    if (Status status = check_conversion(from, to, executor); !status.ok()) return status;

    const convert::Conversion<convert::Direction::dequantize, From, To, Scale,
                              PartsOf<Source>::has_factors>
        work{convert::Strided<const From>::of(from.values), convert::Strided<To>::of(to.values),
             block_grid_of<const Scale>(from),
             convert::ScaleGrid<const float>::of_factors(from.factors)};
    const convert::BatchExecutor<Executor> batch{executor, to.values.batch.count};
    run_conversion(batch, work, to.values.is_row_major());
  }
  return executor.status();
}

}  // namespace wavetile::detail
