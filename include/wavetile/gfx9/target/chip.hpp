// What the gfx9 kernel asks of a chip.
#pragma once

#include <wavetile/problem/target.hpp>

namespace wavetile::detail::gfx9 {

inline constexpr int wave_size = 64;

struct Chip {
  Arch arch{};
  int lds_bytes = 64 * 1024;
  InstructionSet instructions{};
  /// Without one, each lane multiplies for itself.
  bool has_matrix_unit = true;
  bool has_fp64_matrix_unit = has_matrix_unit;
  bool flushes_subnormals = false;
  /// Whether it can load 16 bytes a lane straight into LDS, and transpose as it reads them.
  bool loads_to_lds = false;
  /// Each chiplet has its own L2. 0 if there is only one.
  int cus_per_chiplet = 0;

  // What only the library's own choice of kernel asks.

  /// Whether its caches feed tiles of 256 x 256.
  bool has_square_tiles = false;
  /// Whether one stage of whole cache lines is faster than two of half lines.
  bool prefers_whole_lines = false;
  /// The bytes in a nanosecond that one CU gets from memory, and from L2, while all load.
  float own_bandwidth = 0;
  float l2_bandwidth = 0;
};

}  // namespace wavetile::detail::gfx9
