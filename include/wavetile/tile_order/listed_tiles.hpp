// One launch for a list of problems. Each has a run of the workgroups, and its parameters lie in a
// table in the workspace.
#pragma once

#include <cstddef>
#include <cstdint>
#include <wavetile/tile_order/tile_order.hpp>

namespace wavetile::detail {

/// The tile order of one problem of the list.
struct ListedTiles {
  std::uint32_t first_worker = 0;

  [[nodiscard]] Index jobs(const Tiling& tiling) const {
    return first_worker + tiling.rows() * tiling.columns() * tiling.batches();
  }

  [[nodiscard]] WAVETILE_DEVICE Work work(const Tiling& tiling, std::uint32_t job) const {
    return tiling.at(tiling.plan.grid.tile(job - first_worker));
  }
};

/// The functor is the last: nvcc gives lambdas another size on the host.
template <class Parameters, class Op>
struct ListEntry {
  std::uint32_t first_worker;
  Parameters parameters;
  Op op;
};

/// Entries in the order of their workers.
struct ListTable {
  const unsigned char* data;
  std::size_t entry_bytes;
  std::uint32_t count;
  std::uint32_t workers;

  template <class Entry>
  [[nodiscard]] WAVETILE_DEVICE const Entry& entry_of(std::uint32_t worker) const {
    const auto at = [&](std::uint32_t number) WAVETILE_INLINE_LAMBDA {
      return reinterpret_cast<const Entry*>(data + number * entry_bytes);
    };
    std::uint32_t first = 0;
    WAVETILE_NO_UNROLL
    for (std::uint32_t left = count; left > 1; left -= left / 2) {
      if (at(first + left / 2)->first_worker <= worker) first += left / 2;
    }
    return *at(first);
  }
};

}  // namespace wavetile::detail
