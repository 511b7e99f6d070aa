// Checks a B, and copies it and its scales into memory of their own.
#pragma once

#include <stdexcept>
#include <vector>
#include <wavetile/convert/executors.hpp>
#include <wavetile/convert/reorder.hpp>
#include <wavetile/problem/check_reach.hpp>
#include <wavetile/problem/check_view.hpp>
#include <wavetile/runtime/device_buffer.hpp>

namespace wavetile::detail {

/// Lane offsets within a tile's bands have 31 bits.
inline constexpr Index most_prepacked_column_bytes = Index{1} << 21;

inline Status check_to_prepack(const Name& name, const AnyScaled& b, Stream stream) {
  Status status = check_extents(name, b.values);
  if (status.ok()) status = check_block_extents(name, b);
  if (status.ok()) status = check_scales_are_batched(name, b);
  for (AnyView view : {b.values, b.factors, b.blocks, b.zeros}) {
    if (!status.ok() || (view.is_broadcast && view.data == nullptr)) continue;
    // The copy follows two levels.
    if (view.batch.inner > 0)
      view.batch = {view.batch.count, min(view.batch.stride, view.batch.outer_stride)};
    status = check_memory(name, view);
    if (status.ok()) status = check_reach(name, view, stream);
  }
  if (!status.ok() || bytes_in(b.values.rows, b.values.type) <= most_prepacked_column_bytes)
    return status;
  return failure(StatusCode::too_large, name, ": a column of k = ", b.values.rows,
                 " takes more than 2 MiB");
}

/// Failures throw.
class Prepacking {
 public:
  using Buffers = std::vector<DeviceBuffer<std::uint8_t>>;

  Prepacking(convert::Reordering reordering, Stream stream)
      : reordering_(reordering), device_(stream, "prepack") {}

  /// Gate and up are parted, unless a square block of scales may hold both.
  template <class View>
  auto copy(const View& b) {
    if constexpr (is_gated_view<View>) {
      const Index columns = values_of(b.gate).columns;
      if (!b.are_apart && columns % 2 != 0) {
        throw std::invalid_argument(
            concat("prepack: gated: its ", columns, " columns must be an even number"));
      }
      if (b.are_apart) return gated(copy(b.gate), copy(b.up));
      if (has_squares(scaling_of_blocks<decltype(as_scaled(b.gate).blocks)>()))
        return gated(copy(b.gate), b.arrangement);
      const bool is_halves = b.arrangement == Gate::halves;
      const Index step = is_halves ? 1 : 2;
      return gated(copy(b.gate, {0, step, 2}),
                   copy(b.gate, {is_halves ? columns / 2 : 1, step, 2}));
    } else {
      return copy(b, {});
    }
  }

  /// Waits for the copies.
  Buffers finish() {
    Status status = device_.status();
    if (status.ok()) status = synchronize(device_.stream());
    if (!status.ok()) throw std::runtime_error(status.message());
    return std::move(buffers_);
  }

 private:
  /// Which columns are taken: one in every `of`.
  struct Columns {
    Index first = 0;
    Index step = 1;
    Index of = 1;
  };

  template <class View>
  auto copy(const View& b, Columns taken) {
    const AnyScaled any = any_scaled(b, Depth::rows);
    if (const Status status = check_to_prepack("prepack: B", any, device_.stream()); !status.ok())
      throw std::invalid_argument(status.message());
    const auto values = copy_columns<typename View::Element>(any.values, taken, reordering_,
                                                             vectors_per_cache_line);
    if constexpr (is_scaled_view<View>) {
      return scaled_view(values, copy_factors(b.factors, any.factors, taken),
                         copy_blocks<typename View::Element>(b.blocks, taken));
    } else {
      return values;
    }
  }

  template <class Factors>
  auto copy_factors([[maybe_unused]] const Factors& factors, [[maybe_unused]] const AnyView& any,
                    [[maybe_unused]] Columns taken) {
    if constexpr (std::is_same_v<Factors, NoScales>) {
      return factors;
    } else {
      static_assert(Factors::broadcast != Broadcast::per_row,
                    "wavetile: B's scales must be per_column or scalar");
      using T = typename Factors::Element;
      using Copy = BroadcastView<const T, Factors::broadcast>;
      if (any.data == nullptr) return Copy{};
      const auto row =
          copy_rows<T>(any, Factors::broadcast == Broadcast::scalar ? Columns{} : taken);
      return Copy{row.data, row.batch};
    }
  }

  template <class Element, class Blocks>
  auto copy_blocks(const Blocks& blocks, [[maybe_unused]] Columns taken) {
    // Lanes take the scales of neighbouring columns. Hopper does that only for reordered elements.
    [[maybe_unused]] const auto copy_grid = [&]<class Grid>(const Grid& grid) {
      if constexpr (std::is_same_v<Grid, NoScales>) {
        return grid;
      } else if constexpr (!is_reordered(bits_of<Element>)) {
        return copy_columns<typename Grid::Element>(any_view(grid), taken);
      } else {
        return copy_rows<typename Grid::Element>(any_view(grid), taken);
      }
    };
    if constexpr (is_group_grid<Blocks>) {
      return group_grid<Blocks::size>(copy_grid(blocks.view), copy_grid(blocks.zeros));
    } else if constexpr (is_block_grid<Blocks>) {
      return BlockGrid<decltype(copy_grid(blocks.view)), Blocks::rows, Blocks::columns>{
          copy_grid(blocks.view)};
    } else {
      return blocks;
    }
  }

  template <class T>
  MatrixView<const T, Layout::col_major> copy_columns(const AnyView& view, Columns taken,
                                                      convert::Reordering reordering = {},
                                                      int ld_vectors = 1) {
    return wavetile::transposed(run<T>(
        {part_of<T>(view, taken).transposed(), view.batch, first_of(view, taken), reordering},
        ld_vectors));
  }

  template <class T>
  MatrixView<const T, Layout::row_major> copy_rows(const AnyView& view, Columns taken) {
    return run<T>({part_of<T>(view, taken), view.batch, first_of(view, taken)}, 1);
  }

  template <class T>
  static convert::Strided<const T> part_of(const AnyView& view, Columns taken) {
    auto part = convert::Strided<const T>::of(view);
    part.columns /= taken.of;
    part.column_stride *= taken.step;
    return part;
  }

  static Index first_of(const AnyView& view, Columns taken) {
    return taken.first * view.column_stride();
  }

  /// A matrix that all of a batch share stays so.
  template <class T>
  MatrixView<const T, Layout::row_major> run(convert::CopyLines<T> body, int ld_vectors) {
    const Batch& given = body.batch;
    body.ld = round_up(body.source.columns, ld_vectors * body.vector);
    const bool is_shared = given.inner == 0 && stride_of(given) == 0;
    const Index stride = is_shared ? 0 : body.matrix_size();
    const Index count = (is_shared ? min<Index>(given.count, 1) : given.count) * body.matrix_size();
    void* const memory = buffers_.emplace_back(bytes_in(count, element_type_of<T>)).data();
    body.target = static_cast<T*>(memory);
    device_.for_each(count / body.vector, body);
    return {static_cast<PointerTo<const T>>(memory),
            body.source.rows,
            body.source.columns,
            body.ld,
            {given.count, stride, given.inner, given.inner * stride}};
  }

  static constexpr int vectors_per_cache_line = 8;

  convert::Reordering reordering_;
  convert::OnDevice device_;
  Buffers buffers_;
};

}  // namespace wavetile::detail
