// Block scales: from global memory, in any layout, to registers.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/gfx9/source/loader.hpp>

namespace wavetile::detail::gfx9 {

/// Fetches, for each K step, the scales of the elements at `PlaceOf(0)` to `PlaceOf(Count - 1)`.
/// Those of rows and k that do not exist meet only zeros, or results that are never stored. Buffer
/// loads leave them out. Plain loads, whose offsets have no limit, repeat the last that does exist.
template <class Operand, Access LoadAccess, int Depth, int Count, Place (*PlaceOf)(int)>
class ScaleLoader {
  using Scale = ScaleOf<Operand::scaling>;
  static constexpr bool is_buffered = LoadAccess == Access::wide;
  using Offset = std::conditional_t<is_buffered, std::uint32_t, Index>;
  /// Of a plain load, for a row of zeros.
  static constexpr auto no_offset = static_cast<Offset>(-1);
  static constexpr unsigned block_rows = scale_rows(Operand::Source::scaling);
  static constexpr int block_k = scale_depth(Operand::scaling);
  static constexpr int blocks_per_step = max(Depth / block_k, 1);
  static constexpr unsigned steps_per_block = max(block_k / Depth, 1);

 public:
  static constexpr int count = Count;

  struct Registers {
    Array<std::uint32_t, Count> codes;

    /// Converted here, and not sooner.
    [[nodiscard]] WAVETILE_DEVICE Scale operator[](int i) const {
      return from_code<Scale>(afresh(codes[i]));
    }

    /// In a loop that branches, clang would widen a byte in the last block, and wait for it there.
    /// An annotation holds it beside its load, and is no instruction.
    WAVETILE_DEVICE void widen_with_load([[maybe_unused]] int i) {
#if defined(__HIP_DEVICE_COMPILE__)
      if constexpr (bytes_of<Scale> == 1) codes[i] = __builtin_annotation(codes[i], "");
#endif
    }
  };

  WAVETILE_DEVICE explicit ScaleLoader(const Panel<Operand>& panel)
      : panel_(panel), first_(first_of(panel)), next_(first_) {
    // Plain loads of steps that do not exist read the first one again, which may be the last too.
    const int depth = !is_buffered && panel.steps == 1 ? panel.last_depth : Depth;
    WAVETILE_UNROLL
    for (int i = 0; i < Count; ++i) offsets_[i] = offset_of(PlaceOf(i), depth);
  }

  WAVETILE_DEVICE void fetch_last_step(Registers& registers) const {
    const Index blocks = (panel_.steps - 1U) / steps_per_block * Index{blocks_per_step};
    const Scale* last = first_ + blocks * panel_.operand.scales.k_stride;
    WAVETILE_UNROLL
    for (int i = 0; i < Count; ++i) {
      registers.codes[i] = load(last, true, offset_of(PlaceOf(i), panel_.last_depth));
    }
  }

  WAVETILE_DEVICE void fetch(Registers& registers, int i, bool exists) const {
    registers.codes[i] = load(next_, exists, offsets_[i]);
  }

  /// The same before the loop. Were bytes widened as they are inside it, clang would carry them
  /// round as bytes, and wait for all of them at the top to widen them.
  WAVETILE_DEVICE void fetch_early(Registers& registers, int i, bool exists) const {
    using Signed = std::make_signed_t<BitsOf<Scale>>;
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): only the code's own bits are read
    registers.codes[i] = static_cast<Signed>(load(next_, exists, offsets_[i]));
  }

  WAVETILE_DEVICE void advance() {
    if (++step_ % steps_per_block == 0) next_ += blocks_per_step * panel_.operand.scales.k_stride;
  }

 private:
  WAVETILE_DEVICE static const Scale* first_of(const Panel<Operand>& panel) {
    const auto row = static_cast<Index>(static_cast<std::uint64_t>(panel.first_row) / block_rows);
    const BlockScales& scales = panel.operand.scales;
    return static_cast<const Scale*>(scales.data) +
           (is_indexed<Operand> ? 0 : row * scales.row_stride);
  }

  /// In bytes, from the first scale of a step that is `depth` deep.
  [[nodiscard]] WAVETILE_DEVICE Offset offset_of(Place place, int depth) const {
    const Place nearest{min(place.row, panel_.rows - 1), min(place.k, depth - 1)};
    if (is_buffered && (nearest.row != place.row || nearest.k != place.k)) return masked_offset;
    const int line = panel_.line_of(place.row);
    if (is_indexed<Operand> && line < 0) return is_buffered ? Offset{masked_offset} : no_offset;
    const unsigned row =
        (is_indexed<Operand> ? 0 : static_cast<unsigned>(panel_.first_row) % block_rows) + line;
    const BlockScales& scales = panel_.operand.scales;
    return (row / block_rows * static_cast<Offset>(scales.row_stride) +
            nearest.k / block_k * static_cast<Offset>(scales.k_stride)) *
           bytes_of<Scale>;
  }

  [[nodiscard]] WAVETILE_DEVICE BitsOf<Scale> load(const Scale* step, bool exists,
                                                   Offset offset) const {
    if constexpr (!is_buffered) {
      if (is_indexed<Operand> && offset == no_offset) return 0;
      return global_load<BitsOf<Scale>>(
          reinterpret_cast<const unsigned char*>(exists ? step : first_) + offset);
    } else if constexpr (bytes_of<Scale> == 4) {
      return buffer_load<1>(descriptor(step, exists ? masked_offset : 0), offset)[0];
    } else {
      return __builtin_amdgcn_raw_buffer_load_b8(descriptor(step, exists ? masked_offset : 0),
                                                 static_cast<int>(offset), 0, 0);
    }
  }

  Panel<Operand> panel_;
  Array<Offset, Count> offsets_;
  const Scale* first_;
  const Scale* next_;
  unsigned step_ = 0;
};

}  // namespace wavetile::detail::gfx9
