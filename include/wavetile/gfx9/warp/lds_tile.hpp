// The layout in LDS of one K step of A or B that arrives through registers.
#pragma once

#include <wavetile/gfx9/target/rules.hpp>
#include <wavetile/gfx9/target/wave.hpp>
#include <wavetile/problem/wrapped_operands.hpp>

namespace wavetile::detail::gfx9 {

/// A row of A (or column of B), and an element along K.
struct Place {
  unsigned row;
  unsigned k;
};

/// What all layouts of one side's K step share. A vector is what one lane loads at once.
template <class C, class Side>
struct TileShape {
  using Stored = typename Side::Stored;
  using Held = typename Side::Held;

  /// Packed or indexed elements along m or n are fetched one by one, straight into runs along K.
  static constexpr Major major =
      bits_of<Stored> < 8 || is_indexed<typename Side::Operand> ? Major::k : Side::Operand::major;
  static constexpr Scaling scaling = Side::Operand::scaling;
  static constexpr ScaleUse scale_use = Side::scale_use;
  static constexpr int rows = Side::rows;
  static constexpr int depth = C::tile.k;
  static constexpr int per_chunk = gfx9::per_chunk(element_type_of<Held>);
  static constexpr int chunks = depth / per_chunk;
  static constexpr int planes = lds_planes(C::policy);
  static constexpr int plane_bytes = rows * chunks * chunk_bytes;
  static constexpr int bytes = planes * plane_bytes;
  static constexpr int widest_vector = gfx9::per_chunk(element_type_of<Stored>);
  /// The sums take half of what each of two waves on a SIMD has. Addresses are then derived anew in
  /// each step, where they can be.
  static constexpr bool is_short_of_registers = C::threads > 256 &&
                                                sum_registers(C::policy, C::route) >= 128;

  WAVETILE_HOST_DEVICE static constexpr unsigned byte_in_chunk(unsigned k) {
    return k % per_chunk * bits_of<Held> / 8;
  }
};

/// A prepacked B that goes straight to the registers of the lanes that multiply it.
template <class C, class Side>
struct SkippedTile : TileShape<C, Side> {
  static constexpr int bytes = 0;
  static constexpr int vector_length =
      lane_run(C::policy, C::chip, C::Problem::traits, element_type_of<typename Side::Stored>);
};

/// 16-byte chunks along K, stored [chunk][row] whatever the layout in global memory. Lanes that
/// read a matrix operand then touch neighbouring chunks, which is free of bank conflicts on every
/// target. The rows are permuted within eights, so that the writes are as well.
template <class C, class Side>
struct StagedTile : TileShape<C, Side> {
  using Shape = TileShape<C, Side>;
  using Shape::depth;
  using Shape::per_chunk;
  using Shape::rows;
  static constexpr bool is_k_major = Shape::major == Major::k;

  /// A thread that transposes takes at least a dword of K from each row, and a chunk to split.
  static constexpr int least_thread_tile_depth =
      is_k_major    ? 1
      : C::is_split ? per_chunk
                    : ceil_div(32, bits_of<typename Shape::Stored>);

  // As wide as keeps all threads busy. Each row of an MN-major vector may need a scale of its own.
  static constexpr int choose_vector_length() {
    const bool has_many_scales =
        !is_k_major && (Side::scales_elements || has_zeros(Side::Operand::scaling));
    const int least = !is_k_major ? 4 : bits_of<typename Shape::Stored> == 6 ? 16 : per_chunk;
    int length = has_many_scales ? 8 : Shape::widest_vector;
    while (length > least && rows * depth < length * least_thread_tile_depth * C::threads)
      length /= 2;
    return length;
  }

  static constexpr int vector_length = choose_vector_length();
  /// MN-major vectors that neighbouring lanes take from one line of global memory.
  static constexpr int vectors_per_line = power_of_two_in(max(rows / vector_length, 1), 8);

  /// The offset of `lane + step`. Whole periods of the constant step stay out of the swizzle, and
  /// so become the instruction's immediate offset instead of costing a register.
  WAVETILE_HOST_DEVICE static constexpr unsigned offset(Place lane, Place step) {
    const Place near{lane.row + step.row % row_period, lane.k + step.k % k_period};
    const Place far{step.row / row_period * row_period, step.k / k_period * k_period};
    return plain_offset({near.row ^ swizzle(near), near.k}) + plain_offset(far);
  }

  /// Gives the function from a row and a k of the thread tile that starts there to their offset.
  /// One that is transposed lies within a chunk along K.
  WAVETILE_DEVICE static auto offsets_in_thread_tile(Place lane, Place step) {
    if constexpr (is_k_major || !Shape::is_short_of_registers) {
      return [=](unsigned row, unsigned k)
                 WAVETILE_INLINE_LAMBDA { return offset(lane, {step.row + row, step.k + k}); };
    } else {
      return [first = afresh(offset(lane, step))](unsigned row, unsigned /*k*/)
                 WAVETILE_INLINE_LAMBDA { return first ^ row * chunk_bytes; };
    }
  }

  /// `N` words along K.
  template <int N>
  WAVETILE_DEVICE static Words<N> read(const unsigned char* lds, Place lane, Place step) {
    return lds_load<Words<N>>(lds + offset(lane, step));
  }

 private:
  // Eight lanes write together. From a K-major operand they hold few rows of many vectors; from an
  // MN-major one, the same chunk of rows that lie a whole vector apart, and then the next chunk.
  static constexpr unsigned vector_period = power_of_two_in(max(depth / vector_length, 1), 8);
  static constexpr unsigned chunk_period = 8 / vectors_per_line;
  static constexpr unsigned row_period = is_k_major ? 8 : vector_length * vectors_per_line;
  static constexpr unsigned k_period =
      is_k_major ? vector_period * vector_length : chunk_period * per_chunk;

  WAVETILE_HOST_DEVICE static constexpr unsigned swizzle(Place place) {
    const unsigned vector = place.k / vector_length % vector_period;
    // Neighbouring groups of lanes read so many vectors apart, and must differ in the lowest bits.
    constexpr unsigned apart =
        min(max(C::reads_per_load * per_chunk / vector_length, 1), vector_period);
    if (is_k_major)
      return (vector / apart + vector % apart * (vector_period / apart)) * (8 / vector_period);
    return place.row % row_period / max(vector_length, 8) * chunk_period +
           place.k / per_chunk % chunk_period;
  }

  WAVETILE_HOST_DEVICE static constexpr unsigned plain_offset(Place place) {
    return (place.k / per_chunk * rows + place.row) * chunk_bytes + Shape::byte_in_chunk(place.k);
  }
};

}  // namespace wavetile::detail::gfx9
