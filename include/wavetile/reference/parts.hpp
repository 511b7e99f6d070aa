// A batched or grouped call, as the plain products that it stands for.
#pragma once

#include <algorithm>
#include <vector>
#include <wavetile/core/groups.hpp>
#include <wavetile/core/tile_order.hpp>

namespace wavetile::reference::detail {

using wavetile::detail::Axis;
using wavetile::detail::Extents;
using wavetile::detail::Span;

/// Some rows, columns and depth of one matrix of each batched view.
struct Part {
  Index matrix;
  Span rows;
  Span columns;
  Span depth;
};

inline std::vector<Part> parts_of_batch(const Extents& extents, Index count) {
  std::vector<Part> parts;
  parts.reserve(static_cast<std::size_t>(count));
  for (Index matrix = 0; matrix < count; ++matrix) {
    parts.push_back({matrix, {0, extents.m}, {0, extents.n}, {0, extents.k}});
  }
  return parts;
}

/// A negative size counts as zero, and no group reaches beyond the extent.
inline std::vector<Part> parts_of_groups(const Extents& extents, Axis axis,
                                         const std::vector<Index>& sizes) {
  std::vector<Part> parts = parts_of_batch(extents, static_cast<Index>(sizes.size()));
  Index begin = 0;
  for (Part& part : parts) {
    Span& span = axis == Axis::m ? part.rows : axis == Axis::n ? part.columns : part.depth;
    const Index size = sizes[static_cast<std::size_t>(part.matrix)];
    span = {begin, begin + std::clamp<Index>(size, 0, span.end - begin)};
    begin = span.end;
  }
  return parts;
}

}  // namespace wavetile::reference::detail
