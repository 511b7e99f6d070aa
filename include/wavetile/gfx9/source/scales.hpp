// Block scales: from global memory in any layout, to registers, and for some uses on to LDS.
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
  static constexpr unsigned block_rows = scale_rows(Operand::scaling);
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
    return static_cast<const Scale*>(scales.data) + row * scales.row_stride;
  }

  /// In bytes, from the first scale of a step that is `depth` deep.
  [[nodiscard]] WAVETILE_DEVICE Offset offset_of(Place place, int depth) const {
    const Place nearest{min(place.row, panel_.rows - 1), min(place.k, depth - 1)};
    if (is_buffered && (nearest.row != place.row || nearest.k != place.k)) return masked_offset;
    const unsigned row = static_cast<unsigned>(panel_.first_row) % block_rows + nearest.row;
    const BlockScales& scales = panel_.operand.scales;
    return (row / block_rows * static_cast<Offset>(scales.row_stride) +
            nearest.k / block_k * static_cast<Offset>(scales.k_stride)) *
           bytes_of<Scale>;
  }

  [[nodiscard]] WAVETILE_DEVICE BitsOf<Scale> load(const Scale* step, bool exists,
                                                   Offset offset) const {
    if constexpr (!is_buffered) {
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

/// One K step's scales in LDS. The matrix instruction takes bytes, of which a row's lie together,
/// and promotion takes floats, of which a block's do. Lanes then read without bank conflicts.
template <class C, class Side>
struct ScaleTile {
  static constexpr Scaling scaling = Side::Operand::scaling;
  static constexpr bool has_bytes = Side::scale_use == ScaleUse::instruction;
  using Entry = std::conditional_t<has_bytes, e8m0, float>;

  static constexpr int granule = scale_granule(scaling);
  static constexpr int rows = Side::rows / granule;
  static constexpr int blocks = ceil_div(C::tile.k, scale_depth(scaling));
  /// The bytes of a row that lie together. Sixteen rows of more than 16 would go round the banks.
  /// With a power of two, the offsets of a lane and of a step still add up.
  static constexpr int run = blocks > 16 && (blocks & (blocks - 1)) == 0 ? 16 : blocks;
  static constexpr int per_thread =
      lds_scale_count(C::policy, Side::rows, scaling, Side::scale_use) / C::threads;
  static constexpr int bytes = per_thread * C::threads * bytes_of<Entry>;

  /// An element under one of this thread's entries. Those past the end are padding.
  WAVETILE_DEVICE static Place place_of(int i) {
    const unsigned entry = thread_id() + i * C::threads;
    const unsigned group = run == blocks ? 0 : entry / (rows * run);
    const unsigned row = has_bytes ? entry / run - group * rows : entry % rows;
    const unsigned block = has_bytes ? group * run + entry % run : entry / rows;
    return {row * granule, block * scale_depth(scaling)};
  }

  template <class Scale>
  WAVETILE_DEVICE static void write(unsigned char* lds, int i, Scale scale) {
    const auto code = static_cast<BitsOf<Entry>>(code_of(static_cast<Entry>(scale)));
    lds_store(lds + (thread_id() + i * C::threads) * bytes_of<Entry>, code);
  }

  /// The entries for the element at `lane + step` and, if V is wider, for the next rows.
  template <class V>
  WAVETILE_DEVICE static V read(const unsigned char* lds, Place lane, Place step) {
    const Place near{lane.row, lane.k + step.k % scale_depth(scaling)};
    return lds_load<V>(lds + offset(near) + offset(step));
  }

 private:
  WAVETILE_DEVICE static constexpr unsigned offset(Place place) {
    const unsigned row = place.row / granule;
    const unsigned block = place.k / scale_depth(scaling);
    if (!has_bytes) return (block * rows + row) * bytes_of<Entry>;
    const unsigned group = run == blocks ? 0 : block / run;
    return (group * rows + row) * run + block - group * run;
  }
};

}  // namespace wavetile::detail::gfx9
