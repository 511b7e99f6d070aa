// Block scales: from global memory in any layout, to registers, and for some uses on to LDS.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/loader.hpp>

namespace wavetile::detail::gfx9 {

/// Fetches, for each K step, the scales of the elements at `PlaceOf(0)` to `PlaceOf(Count - 1)`.
/// Rows and k that do not exist take the scale of the last that does, which meets only zeros.
template <class Operand, int Depth, int Count, Place (*PlaceOf)(int)>
class ScaleLoader {
  using Scale = ScaleOf<Operand::scaling>;
  static constexpr int block_k = scale_depth(Operand::scaling);

 public:
  static constexpr int loads = Count;

  struct Registers {
    Array<std::uint32_t, Count> codes;

    [[nodiscard]] WAVETILE_DEVICE Scale operator[](int i) const {
      return from_code<Scale>(codes[i]);
    }
  };

  WAVETILE_DEVICE explicit ScaleLoader(const Panel<Operand>& panel) : panel_(panel) {
    // Steps that do not exist read the first one again, which may be the last as well.
    const int depth = panel.steps == 1 ? panel.last_depth : Depth;
    WAVETILE_UNROLL
    for (int i = 0; i < Count; ++i) offsets_[i] = offset_of(PlaceOf(i), depth);
  }

  WAVETILE_DEVICE void fetch_last_step(Registers& registers) const {
    WAVETILE_UNROLL
    for (int i = 0; i < Count; ++i) {
      registers.codes[i] = load(panel_.steps - 1, offset_of(PlaceOf(i), panel_.last_depth));
    }
  }

  WAVETILE_DEVICE void fetch_next_step(Registers& registers, bool exists) {
    WAVETILE_UNROLL
    for (int i = 0; i < Count; ++i) registers.codes[i] = load(exists ? next_ : 0, offsets_[i]);
    ++next_;
  }

 private:
  [[nodiscard]] WAVETILE_DEVICE Index offset_of(Place place, int depth) const {
    const auto row = static_cast<std::uint64_t>(panel_.first_row + min(place.row, panel_.rows - 1));
    const BlockScales& scales = panel_.operand.scales;
    return row / scale_rows(Operand::scaling) * scales.row_stride +
           min(place.k, depth - 1) / block_k * scales.k_stride;
  }

  [[nodiscard]] WAVETILE_DEVICE std::uint32_t load(unsigned step, Index offset) const {
    const Index block =
        Depth >= block_k ? Index{step} * (Depth / block_k) : step / max(block_k / Depth, 1);
    const BlockScales& scales = panel_.operand.scales;
    return global_load<BitsOf<Scale>>(static_cast<const Scale*>(scales.data) +
                                      block * scales.k_stride + offset);
  }

  Panel<Operand> panel_;
  Array<Index, Count> offsets_;
  unsigned next_ = 0;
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
  static constexpr int per_thread =
      lds_scale_count(C::policy, Side::rows, scaling, Side::scale_use) / C::threads;
  static constexpr int bytes = per_thread * C::threads * bytes_of<Entry>;

  /// An element under one of this thread's entries. Those past the end are padding.
  WAVETILE_DEVICE static Place place_of(int i) {
    const unsigned entry = thread_id() + i * C::threads;
    const unsigned row = has_bytes ? entry / blocks : entry % rows;
    const unsigned block = has_bytes ? entry % blocks : entry / rows % blocks;
    return {row * granule, block * scale_depth(scaling)};
  }

  template <class Registers>
  WAVETILE_DEVICE static void write(unsigned char* lds, const Registers& scales) {
    WAVETILE_UNROLL
    for (int i = 0; i < per_thread; ++i) {
      const auto code = static_cast<BitsOf<Entry>>(code_of(static_cast<Entry>(scales[i])));
      lds_store(lds + (thread_id() + i * C::threads) * bytes_of<Entry>, code);
    }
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
    return (has_bytes ? row * blocks + block : block * rows + row) * bytes_of<Entry>;
  }
};

}  // namespace wavetile::detail::gfx9
