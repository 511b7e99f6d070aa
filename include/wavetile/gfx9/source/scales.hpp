// Block scales, and the zeros of groups: from global memory, in any layout, to registers.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/gfx9/source/loader.hpp>

namespace wavetile::detail::gfx9 {

/// Fetches, for each K step, the scales of the elements at `PlaceOf(0)` to `PlaceOf(Count - 1)`.
/// Those of rows and k that do not exist meet only zeros, or results that are never stored. Buffer
/// loads leave them out. Plain loads, whose offsets have no limit, repeat the last that does exist.
template <class Operand, bool IsBuffered, int Depth, int Count, Place (*PlaceOf)(int),
          bool OfZeros = false>
class ScaleLoader {
  using Scale = ScaleOf<OfZeros ? zeros_of(Operand::scaling) : Operand::scaling>;
  /// Offsets then count bits, and pointers the nibbles from the grid's start.
  static constexpr bool is_packed = bits_of<Scale> == 4;
  using Pointer = std::conditional_t<is_packed, std::uint64_t, const Scale*>;
  using Offset = std::conditional_t<IsBuffered, std::uint32_t, Index>;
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
    Array<std::uint32_t, is_packed ? Count : 0> shifts;

    /// Converted here, and not sooner.
    [[nodiscard]] WAVETILE_DEVICE Scale operator[](int i) const {
      return from_code<Scale>(code(i));
    }

    [[nodiscard]] WAVETILE_DEVICE std::uint32_t code(int i) const {
      return afresh(codes[i]) >> (is_packed ? shifts[i] % 8 : 0);
    }

    /// In a loop that branches, clang would widen a byte in the last block, and wait for it there.
    /// An annotation holds it beside its load, and is no instruction.
    WAVETILE_DEVICE void widen_with_load([[maybe_unused]] int i) {
#if defined(__HIP_DEVICE_COMPILE__)
      if constexpr (bytes_of<Scale> < 4) codes[i] = __builtin_annotation(codes[i], "");
#endif
    }
  };

  WAVETILE_DEVICE explicit ScaleLoader(const Panel<Operand>& panel)
      : panel_(panel), first_(first_of(panel)), next_(first_) {
    // Plain loads of steps that do not exist read the first one again, which may be the last too.
    const int depth = !IsBuffered && panel.steps == 1 ? panel.last_depth : Depth;
    WAVETILE_UNROLL
    for (int i = 0; i < Count; ++i) offsets_[i] = offset_of(PlaceOf(i), depth);
  }

  WAVETILE_DEVICE void fetch_last_step(Registers& registers) const {
    const Index blocks = (panel_.steps - 1U) / steps_per_block * Index{blocks_per_step};
    const Pointer last = first_ + blocks * grid_of(panel_).k_stride;
    WAVETILE_UNROLL
    for (int i = 0; i < Count; ++i) {
      registers.codes[i] = load(registers, i, last, true, offset_of(PlaceOf(i), panel_.last_depth));
    }
  }

  WAVETILE_DEVICE void fetch(Registers& registers, int i, bool exists) const {
    registers.codes[i] = load(registers, i, next_, exists, offsets_[i]);
  }

  /// The same before the loop. Were bytes widened as they are inside it, clang would carry them
  /// round as bytes, and wait for all of them at the top to widen them.
  WAVETILE_DEVICE void fetch_early(Registers& registers, int i, bool exists) const {
    using Signed = std::make_signed_t<BitsOf<Scale>>;
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): only the code's own bits are read
    registers.codes[i] = static_cast<Signed>(load(registers, i, next_, exists, offsets_[i]));
  }

  WAVETILE_DEVICE void advance() {
    if (++step_ % steps_per_block == 0) next_ += blocks_per_step * grid_of(panel_).k_stride;
  }

 private:
  WAVETILE_DEVICE static const auto& grid_of(const Panel<Operand>& panel) {
    if constexpr (OfZeros) {
      return panel.operand.zeros;
    } else {
      return panel.operand.scales;
    }
  }

  WAVETILE_DEVICE static Pointer first_of(const Panel<Operand>& panel) {
    const auto row = static_cast<Index>(static_cast<std::uint64_t>(panel.first_row) / block_rows);
    const auto& grid = grid_of(panel);
    // NOLINTNEXTLINE(misc-const-correctness): zeros add to it
    Index first = is_indexed<Operand> ? 0 : row * grid.row_stride;
    if constexpr (OfZeros) first += grid.first;
    if constexpr (is_packed) {
      return first;
    } else {
      return static_cast<const Scale*>(grid.data) + first;
    }
  }

  /// In bytes, from the first scale of a step that is `depth` deep.
  [[nodiscard]] WAVETILE_DEVICE Offset offset_of(Place place, int depth) const {
    const Place nearest{min(place.row, panel_.rows - 1), min(place.k, depth - 1)};
    if (IsBuffered && (nearest.row != place.row || nearest.k != place.k)) return masked_offset;
    const int line = panel_.line_of(place.row);
    if (is_indexed<Operand> && line < 0) return IsBuffered ? Offset{masked_offset} : no_offset;
    const unsigned row =
        (is_indexed<Operand> ? 0 : static_cast<unsigned>(panel_.first_row) % block_rows) + line;
    const BlockScales& scales = grid_of(panel_);
    return (row / block_rows * static_cast<Offset>(scales.row_stride) +
            nearest.k / block_k * static_cast<Offset>(scales.k_stride)) *
           (is_packed ? 4 : bytes_of<Scale>);
  }

  /// For register `i`.
  [[nodiscard]] WAVETILE_DEVICE BitsOf<Scale> load([[maybe_unused]] Registers& registers,
                                                   [[maybe_unused]] int i, Pointer step,
                                                   bool exists, Offset offset) const {
    if (!IsBuffered && is_indexed<Operand> && offset == no_offset) return 0;
    if (!IsBuffered && !exists) step = first_;
    if constexpr (is_packed) {
      // With its sign, a masked offset stays so.
      const auto bit = static_cast<std::make_signed_t<Offset>>(offset + step % 2 * 4);
      registers.shifts[i] = static_cast<std::uint32_t>(bit);
      return load(static_cast<const char*>(grid_of(panel_).data) + step / 2, exists,
                  static_cast<Offset>(bit >> 3));
    } else {
      return load(step, exists, offset);
    }
  }

  WAVETILE_DEVICE static BitsOf<Scale> load(const void* step, [[maybe_unused]] bool exists,
                                            Offset offset) {
    if constexpr (IsBuffered) {
      const auto buffer = descriptor(step, exists ? masked_offset : 0);
      const auto at = static_cast<int>(offset);
      if constexpr (bytes_of<Scale> == 4) return buffer_load<1>(buffer, offset)[0];
      if constexpr (bytes_of<Scale> == 2)
        return __builtin_amdgcn_raw_buffer_load_b16(buffer, at, 0, 0);
      if constexpr (bytes_of<Scale> == 1)
        return __builtin_amdgcn_raw_buffer_load_b8(buffer, at, 0, 0);
    } else {
      return global_load<BitsOf<Scale>>(static_cast<const unsigned char*>(step) + offset);
    }
  }

  Panel<Operand> panel_;
  Array<Offset, Count> offsets_;
  Pointer first_;
  Pointer next_;
  unsigned step_ = 0;
};

}  // namespace wavetile::detail::gfx9
