// A batched or grouped call, as the plain products that it stands for.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>
#include <wavetile/problem/groups.hpp>
#include <wavetile/problem/problem.hpp>
#include <wavetile/runtime/status.hpp>
#include <wavetile/tile_order/all_tiles.hpp>
#include <wavetile/tile_order/work.hpp>

namespace wavetile::reference::detail {

using wavetile::detail::Axis;
using wavetile::detail::Extents;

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

/// Why a group that starts at `begin` cannot have this entry, or nothing.
inline std::string fault_of_group(Index entry, bool is_offset, Index begin, Index extent) {
  using wavetile::detail::concat;
  if (entry < 0) return "must not be negative";
  if (is_offset) {
    if (entry < begin) return concat("must not be less than the one before it, ", begin);
    return entry > extent ? concat("must not exceed the extent, ", extent) : "";
  }
  if (entry <= extent - begin) return "";
  return concat("only ", extent - begin, " of the extent ", extent,
                " are left. If these are where the groups end, pass offsets(pointer)");
}

/// `entries` are sizes, or else where the groups end. A wrong one throws.
inline std::vector<Part> parts_of_groups(const Extents& extents, Axis axis,
                                         const std::vector<Index>& entries,
                                         bool are_offsets = false) {
  std::vector<Part> parts = parts_of_batch(extents, static_cast<Index>(entries.size()));
  Index begin = 0;
  for (Part& part : parts) {
    Span& span = axis == Axis::m ? part.rows : axis == Axis::n ? part.columns : part.depth;
    const Index entry = entries[static_cast<std::size_t>(part.matrix)];
    const std::string fault = fault_of_group(entry, are_offsets, begin, span.end);
    if (!fault.empty()) {
      throw std::runtime_error(
          wavetile::detail::concat("groups: ", are_offsets ? "offset " : "size ", part.matrix,
                                   " is ", entry, ", but ", fault));
    }
    span = {begin, are_offsets ? entry : begin + entry};
    begin = span.end;
  }
  return parts;
}

/// Likewise, where each group has the first rows of a matrix of its own.
inline std::vector<Part> parts_of_padded_groups(const Extents& extents,
                                                const std::vector<Index>& sizes) {
  std::vector<Part> parts = parts_of_batch(extents, static_cast<Index>(sizes.size()));
  for (Part& part : parts) {
    part.rows.end = sizes[static_cast<std::size_t>(part.matrix)];
    if (part.rows.end >= 0 && part.rows.end <= extents.m) continue;
    throw std::runtime_error(wavetile::detail::concat("groups: size ", part.matrix, " is ",
                                                      part.rows.end, ", but must be from 0 to ",
                                                      extents.m));
  }
  return parts;
}

}  // namespace wavetile::reference::detail
