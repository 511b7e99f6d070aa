#pragma once

#include <wavetile/runtime/arch.hpp>

namespace wavetile::detail {

/// A thread remembers facts about this many devices at a time.
inline constexpr int max_devices = 16;

/// The most workgroups in a cluster.
inline constexpr int max_cluster = 8;

/// What kernel choice and launch need to know of the calling thread's device.
struct Device {
  Arch arch{};
  int ordinal = 0;
  int compute_units = 0;
  /// Bytes in a nanosecond, or 0 if unknown.
  float memory_bandwidth = 0;
  /// For each size of cluster, how many fit at once if each workgroup takes a whole CU.
  Array<int, max_cluster + 1> clusters{};
  Array<char, 104> name{};

  /// How many teams of `size` workgroups run at once.
  [[nodiscard]] int teams(int size) const { return size > 1 ? clusters[size] : compute_units; }

  WAVETILE_COLD void set_name(const char* text) {
    for (int i = 0; i + 1 < static_cast<int>(sizeof name) && text[i] != '\0'; ++i)
      name[i] = text[i];
  }
};

}  // namespace wavetile::detail
