// Copies the matrices of pointer batches into strided ones in the workspace, and the results back.
#pragma once

#include <cstdint>
#include <wavetile/convert/executors.hpp>
#include <wavetile/numeric/packed.hpp>
#include <wavetile/problem/map_views.hpp>
#include <wavetile/problem/overlap.hpp>
#include <wavetile/problem/problem.hpp>
#include <wavetile/problem/workspace.hpp>

namespace wavetile::detail::sm90 {

/// Each index copies 16 bytes of a line.
template <bool IsOut>
struct BatchCopy {
  using Chunk = Packed<std::uint32_t, 4>;

  const void* const* pointers;
  void* staged;
  Index pitch;
  Index staged_pitch;
  Index lines;
  Index line_bytes;
  Index chunks = ceil_div(line_bytes, bytes_of<Chunk>);

  template <class Memory>
  WAVETILE_DEVICE void operator()(Memory /*memory*/, Index index) const {
    const Index line = index / chunks;
    const Index byte = (index - line * chunks) * bytes_of<Chunk>;
    const Index matrix = line / lines;
    unsigned char* const own = static_cast<unsigned char*>(const_cast<void*>(pointers[matrix])) +
                               (line - matrix * lines) * pitch + byte;
    unsigned char* const copy = static_cast<unsigned char*>(staged) + line * staged_pitch + byte;
    const unsigned char* const from = IsOut ? copy : own;
    unsigned char* const to = IsOut ? own : copy;
    const auto count = min<Index>(line_bytes - byte, bytes_of<Chunk>);
    if (count == bytes_of<Chunk> && reinterpret_cast<std::uintptr_t>(own) % bytes_of<Chunk> == 0) {
      Memory::store(to, Memory::template load<Chunk>(from));
    } else {
      for (Index i = 0; i < count; ++i) to[i] = from[i];
    }
  }
};

/// For a call of so many `Arguments`, whose pointer batches have stand-ins.
template <int Arguments>
class StagedBatches {
 public:
  /// Without a workspace, they can only be measured.
  StagedBatches(ListOf<NamedView> views, Reads reads, void* workspace) {
    Carver carver(workspace);
    for (const auto& [name, view, is_output] : views) {
      if (view.batch.pointers == nullptr || view.is_empty()) continue;
      Copy& copy = copies_[find(view)];
      if (&copy == &copies_[count_]) {
        ++count_;
        copy = {view, view};
        copy.staged.ld = round_up(view.line_length(), is_packed(view.type) ? 64 : 16);
        copy.staged.batch = {view.batch.count, view.lines() * copy.staged.ld};
        copy.staged.data = carver.take(view.batch.count * view.lines() * copy.staged.pitch_bytes());
      }
      const bool is_d = name.index >= 0;
      // The last byte of a packed line may hold a neighbour.
      copy.goes_in |= is_output ? is_packed(view.type) : is_d ? reads.ds : reads.product;
      copy.goes_out |= is_output;
    }
    bytes_ = carver.bytes();
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// `argument` of a call with m x n results, with copies in place of the stand-ins.
  template <class Argument>
  [[nodiscard]] Argument put_into(const Argument& argument, Index m, Index n) const {
    return map_views(argument, m, n, [&]<class View>(View view, Index rows, Index columns) {
      const int number = find(any_view(view, rows, columns));
      if (number == count_) return view;
      const AnyView& staged = copies_[number].staged;
      view.data = static_cast<decltype(view.data)>(const_cast<void*>(staged.data));
      view.batch = staged.batch;
      if constexpr (is_matrix_view<View>) view.ld = staged.ld;
      return view;
    });
  }

  template <bool IsOut>
  [[nodiscard]] Status copy(Stream stream) const {
    convert::OnDevice device(stream, "gemm");
    for (const auto& [given, staged, goes_in, goes_out] : ListOf<Copy>{copies_.items, count_}) {
      if (!(IsOut ? goes_out : goes_in)) continue;
      const BatchCopy<IsOut> body{given.batch.pointers,
                                  const_cast<void*>(staged.data),
                                  given.lines() > 1 ? given.pitch_bytes() : 0,
                                  staged.pitch_bytes(),
                                  given.lines(),
                                  given.line_bytes()};
      device.for_each(given.batch.count * body.lines * body.chunks, body);
    }
    return device.status();
  }

 private:
  /// Of all views that are the same.
  struct Copy {
    AnyView given;
    AnyView staged;
    bool goes_in = false;
    bool goes_out = false;
  };

  [[nodiscard]] int find(const AnyView& view) const {
    int number = 0;
    while (number < count_ && (!is_same_view(copies_[number].given, view) ||
                               copies_[number].given.layout != view.layout))
      ++number;
    return number;
  }

  Array<Copy, 8 * Arguments> copies_{};
  int count_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace wavetile::detail::sm90
