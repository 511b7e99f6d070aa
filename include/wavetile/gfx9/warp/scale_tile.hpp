#pragma once

#include <type_traits>
#include <wavetile/gfx9/warp/lds_tile.hpp>

namespace wavetile::detail::gfx9 {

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
  WAVETILE_REPEATED static Place place_of(int i) {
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
