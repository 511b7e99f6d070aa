// Whether two strided views share a byte. Exact, since interleaved slices of one buffer are legal.
#pragma once

#include <cstdint>
#include <wavetile/problem/any_view.hpp>

namespace wavetile::detail {

/// `count` runs of `width` bytes, `pitch` apart, the first at address `start`.
struct ByteRuns {
  Index start;
  Index width;
  Index pitch;
  Index count;

  explicit ByteRuns(const AnyView& view)
      : start(static_cast<Index>(reinterpret_cast<std::uintptr_t>(view.data))),
        width(view.line_bytes()),
        pitch(view.lines() == 1 ? 0 : view.pitch_bytes()),
        count(view.lines()) {
    if (pitch >= width) return;
    // Lines that overlap make a single run.
    pitch = width += (count - 1) * pitch;
    count = 1;
  }

  [[nodiscard]] Index end() const { return start + (count - 1) * pitch + width; }

  [[nodiscard]] ByteRuns moved(Index bytes) const {
    ByteRuns runs = *this;
    runs.start += bytes;
    return runs;
  }

  [[nodiscard]] bool touches(Index begin, Index length) const {
    const Index first_ending_later =
        begin < start + width ? 0 : (begin - start - width) / pitch + 1;
    return first_ending_later < count && start + first_ending_later * pitch < begin + length;
  }
};

WAVETILE_COMPACT inline bool share_memory(const ByteRuns& x, const ByteRuns& y) {
  if (x.end() <= y.start || y.end() <= x.start) return false;
  // With equal pitches, any pair of runs that touch can be slid back until one is a first run.
  if (x.pitch == y.pitch) return x.touches(y.start, y.width) || y.touches(x.start, x.width);

  const ByteRuns& fewer = x.count < y.count ? x : y;
  const ByteRuns& more = x.count < y.count ? y : x;
  for (Index run = 0; run < fewer.count; ++run) {
    if (more.touches(fewer.start + run * fewer.pitch, fewer.width)) return true;
  }
  return false;
}

/// `count` copies of `first`, `stride` bytes apart.
struct ByteBatch {
  ByteRuns first;
  Index stride;
  Index count;

  explicit ByteBatch(const AnyView& view)
      : first(view),
        stride(bytes_in(view.batch_stride(), view.type)),
        count(stride == 0 ? 1 : view.batch.count) {}

  [[nodiscard]] Index end() const { return first.end() + (count - 1) * stride; }

  /// Looks only at the copies from `least` on whose extremes enclose some of `runs`.
  [[nodiscard]] bool touches(const ByteRuns& runs, Index least = 0) const {
    const bool is_later = stride > 0 && runs.start >= first.end();
    for (Index copy = max(is_later ? (runs.start - first.end()) / stride + 1 : 0, least);
         copy < count && first.start + copy * stride < runs.end(); ++copy) {
      if (share_memory(first.moved(copy * stride), runs)) return true;
    }
    return false;
  }
};

WAVETILE_COMPACT inline bool share_memory(const AnyView& first, const AnyView& second) {
  if (first.is_empty() || second.is_empty()) return false;
  const ByteBatch x(first);
  const ByteBatch y(second);
  if (x.end() <= y.first.start || y.end() <= x.first.start) return false;
  if (x.stride == y.stride) return x.touches(y.first) || y.touches(x.first);
  for (Index copy = 0; copy < y.count; ++copy) {
    if (x.touches(y.first.moved(copy * y.stride))) return true;
  }
  return false;
}

/// Whether two matrices of one batch share memory.
WAVETILE_COMPACT inline bool overlaps_itself(const AnyView& view) {
  if (view.is_empty() || view.batch.count == 1) return false;
  const ByteBatch batch(view);
  return batch.stride == 0 || batch.touches(batch.first, 1);
}

/// Whether each element of one view lies exactly on the same element of the other.
inline bool is_same_view(const AnyView& x, const AnyView& y) {
  return x.data == y.data && bit_width(x.type) == bit_width(y.type) && x.rows == y.rows &&
         x.columns == y.columns && x.row_stride() == y.row_stride() &&
         x.column_stride() == y.column_stride() && x.batch_stride() == y.batch_stride();
}

}  // namespace wavetile::detail
