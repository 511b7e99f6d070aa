// The refusals that concern one view. Each message names the operand, the value and the rule.
#pragma once

#include <initializer_list>
#include <string>
#include <wavetile/problem/any_view.hpp>
#include <wavetile/problem/overlap.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile::detail {

WAVETILE_COLD inline std::string extents_of(const AnyView& view) noexcept {
  return concat(view.rows, " x ", view.columns);
}

WAVETILE_COMPACT inline Status check_extents(const Name& name, const AnyView& view) {
  if (view.rows >= 0 && view.columns >= 0) return {};
  return failure(StatusCode::invalid_extent, name, ": extents ", extents_of(view),
                 " must not be negative");
}

/// Far beyond any memory, yet low enough that no byte offset can overflow.
inline constexpr Index max_elements = Index{1} << 52;

WAVETILE_COMPACT inline Status check_batch(const Name& name, const AnyView& view) {
  const auto [count, stride, inner, outer_stride, pointers] = view.batch;
  if (count == 1) return {};
  if (inner != 0) {
    return failure(StatusCode::invalid_batch, name,
                   inner == too_many_levels
                       ? ": a batch has at most two levels"
                       : ": only gemm, with no operand source, takes a batch of two levels");
  }
  if (count < 0 || stride < 0) {
    return failure(StatusCode::invalid_batch, name, ": batch count ", count, " and stride ", stride,
                   " must not be negative");
  }
  if (count > 0 && stride > max_elements / count) {
    return failure(StatusCode::too_large, name, ": a batch of ", count, " with stride ", stride,
                   " spans more than 2^52 elements");
  }
  if (count == 0 || stride * bit_width(view.type) % 8 == 0) return {};
  return failure(StatusCode::invalid_batch, name, ": batch stride ", stride,
                 " must be a whole number of bytes of packed ", name_of(view.type));
}

WAVETILE_COMPACT inline Status check_memory(const Name& name, const AnyView& view) {
  if (Status status = check_batch(name, view); !status.ok()) return status;
  if (view.is_empty() || !view.is_in_memory) return {};
  if (view.data == nullptr) {
    return failure(StatusCode::invalid_pointer, name, ": the pointer is null, but the view has ",
                   extents_of(view), " elements");
  }
  if (!is_aligned(view.data, size_of(view.type))) {
    return failure(StatusCode::invalid_pointer, name, ": the pointer is not aligned to the ",
                   size_of(view.type), " bytes of ", name_of(view.type));
  }
  if (view.ld < 0) {
    return failure(StatusCode::invalid_leading_dimension, name, ": leading dimension ", view.ld,
                   " must not be negative");
  }
  if (max(view.ld, view.line_length()) > max_elements / view.lines()) {
    return failure(StatusCode::too_large, name, ": ", extents_of(view), " with leading dimension ",
                   view.ld, " spans more than 2^52 elements");
  }
  if (view.lines() > 1 && view.ld * bit_width(view.type) % 8 != 0) {
    return failure(StatusCode::invalid_leading_dimension, name, ": leading dimension ", view.ld,
                   " must be a whole number of bytes of packed ", name_of(view.type));
  }
  return {};
}

/// The lines of an input may overlap, or all be the same memory. Those of an output may not.
WAVETILE_COMPACT inline Status check_output(const Name& name, const AnyView& view) {
  if (Status status = check_memory(name, view); !status.ok()) return status;
  if (view.is_empty() || view.lines() == 1 || view.ld >= view.line_length()) return {};
  return failure(StatusCode::invalid_leading_dimension, name, ": leading dimension ", view.ld,
                 " is less than its ", view.line_length(),
                 view.is_row_major() ? " columns" : " rows");
}

/// Nor may the matrices of its batch.
WAVETILE_COMPACT inline Status check_batched_output(const Name& name, const AnyView& view) {
  if (Status status = check_output(name, view); !status.ok()) return status;
  if (!view.is_in_memory || !overlaps_itself(view)) return {};
  return failure(StatusCode::overlap, name, ": batch stride ", view.batch.stride, " makes its ",
                 view.batch.count, " matrices share elements");
}

/// Memory that a call writes. A null view is absent.
struct Written {
  Name name = "";
  AnyView view{};
  bool may_be_d = false;  ///< Whether a D may be the same view.
};

using AllWritten = ListOf<Written>;

WAVETILE_COMPACT inline Status check_apart(const Name& name, const AnyView& view, AllWritten all) {
  if (!view.is_in_memory) return {};
  for (const Written& written : all) {
    if (written.view.data == nullptr || !share_memory(view, written.view)) continue;
    return failure(StatusCode::overlap, written.name, ": shares elements with ", name,
                   ", which must stay unchanged while ", written.name, " is written");
  }
  return {};
}

WAVETILE_COMPACT inline Status check_input(const Name& name, const AnyView& view,
                                           AllWritten written) {
  if (Status status = check_memory(name, view); !status.ok()) return status;
  return check_apart(name, view, written);
}

/// `grid` is the scales of `matrix`, or its zeros.
WAVETILE_COMPACT inline Status check_grid(const Name& name, const AnyView& grid,
                                          const AnyScaled& matrix) {
  const AnyView& values = matrix.values;
  const auto count = [](Index extent, int block) {
    return block == whole_depth ? 1 : ceil_div(extent, block);
  };
  const Index rows = count(values.rows, matrix.block_rows);
  const Index columns = count(values.columns, matrix.block_columns);
  if (grid.rows == rows && grid.columns == columns) return {};
  const auto side = [](Index extent, int block) { return block == whole_depth ? extent : block; };
  return failure(StatusCode::invalid_extent, name, ": extents ", extents_of(grid), " must be ",
                 rows, " x ", columns, ", one for each ", side(values.rows, matrix.block_rows),
                 " x ", side(values.columns, matrix.block_columns), " of its ", extents_of(values),
                 " elements");
}

WAVETILE_COMPACT inline Status check_block_extents(const Name& name, const AnyScaled& matrix) {
  if (!matrix.has_blocks()) return {};
  const Status status = check_grid(name.scales(), matrix.blocks, matrix);
  return status.ok() && matrix.has_zeros ? check_grid(name.zeros(), matrix.zeros, matrix) : status;
}

/// Different matrices seldom have the same scales, so a caller who means that has to say it.
WAVETILE_COMPACT inline Status check_scales_are_batched(const Name& name, const AnyScaled& matrix) {
  if (matrix.values.batch_stride() == 0) return {};
  const bool has_line_factors = matrix.has_line_factors && matrix.factors.data != nullptr;
  const bool shares_scales = (has_line_factors && matrix.factors.batch.count == 1) ||
                             (matrix.has_blocks() && matrix.blocks.batch.count == 1);
  if (!shares_scales && (!matrix.has_zeros || matrix.zeros.batch.count != 1)) return {};
  const Index count = matrix.values.batch.count;
  return failure(StatusCode::invalid_batch, shares_scales ? name.scales() : name.zeros(),
                 ": they are not batched, but its ", count, " matrices are. Pass batched(",
                 shares_scales ? "scales, " : "zeros, ", count,
                 ", stride), with a stride of 0 if all share them");
}

/// Whether a matrix and its scales each are a single one, or a batch of `count`, as `reason` says.
WAVETILE_COMPACT inline Status check_batch_counts(const Name& name, const AnyScaled& matrix,
                                                  Index count, const char* reason) {
  for (const AnyView* view : {&matrix.values, &matrix.factors, &matrix.blocks, &matrix.zeros}) {
    if (view->batch.count == 1 || view->batch.count == count) continue;
    return failure(StatusCode::invalid_batch,
                   view == &matrix.values  ? name
                   : view == &matrix.zeros ? name.zeros()
                                           : name.scales(),
                   ": batch count ", view->batch.count, " must be ", count, ", ", reason);
  }
  return check_scales_are_batched(name, matrix);
}

/// The scales of a matrix whose own extents and memory have passed.
WAVETILE_COMPACT inline Status check_scales(const Name& name, const AnyScaled& matrix,
                                            AllWritten written) {
  if (matrix.factors.data != nullptr) {
    Status status = check_input(name.scales(), matrix.factors, written);
    if (!status.ok()) return status;
  }
  if (!matrix.has_blocks()) return {};
  if (Status status = check_block_extents(name, matrix); !status.ok()) return status;
  const Status status = check_input(name.scales(), matrix.blocks, written);
  return status.ok() && matrix.has_zeros ? check_input(name.zeros(), matrix.zeros, written)
                                         : status;
}

WAVETILE_COMPACT inline Status check_input(const Name& name, const AnyScaled& matrix,
                                           AllWritten written) {
  if (Status status = check_input(name, matrix.values, written); !status.ok()) return status;
  return check_scales(name, matrix, written);
}

}  // namespace wavetile::detail
