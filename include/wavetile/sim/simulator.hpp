// What a program can ask of the simulator, beyond the HIP that it stands in for.
#pragma once

#include <cstdint>

namespace wavetile::sim {

/// These apply to the launches of the thread that sets them.
struct Settings {
  /// 0 is as many as the target's flagship has. Each holds one workgroup at a time.
  int compute_units = 0;
  /// Workgroups start in an order drawn from this seed, or in index order if it is 0.
  std::uint32_t shuffle_seed = 0;
  /// Picks the workgroups of a launch that run, for problems too large to simulate. Null is all.
  bool (*runs_workgroup)(std::uint64_t index, std::uint64_t count) = nullptr;
  /// The architecture that the device reports: null for the simulated one, "" for no device.
  const char* device_name = nullptr;
};

Settings& settings();

/// Counts, and not times: the simulator says nothing about speed.
struct Counters {
  std::uint64_t launches = 0;
  std::uint64_t workgroups = 0;
  std::uint64_t barriers = 0;             ///< Once for a workgroup.
  std::uint64_t matrix_instructions = 0;  ///< Once for a wave.
  std::uint64_t lds_instructions = 0;     ///< Once for a wave.
  std::uint64_t lds_bank_conflicts = 0;   ///< Extra cycles that those instructions needed.
  std::uint64_t global_bytes_read = 0;
  std::uint64_t global_bytes_written = 0;
  std::uint64_t global_loads = 0;   ///< Once for a lane, unless it is out of range.
  std::uint64_t global_stores = 0;  ///< Likewise.
};

/// What this thread's launches did since it last asked.
Counters take_counters();

}  // namespace wavetile::sim
