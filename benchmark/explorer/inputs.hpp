// The files that hold sizes, told apart by what is in them.
#pragma once

#include <variant>
#include <wavetile/registry/tuning_table.hpp>

#include "tensile.hpp"

namespace wavetile::bench {

using Input = std::variant<TuningTable, Logic, SizeList>;

inline void throw_unless_ok(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

/// What it skips or changes goes to standard error.
Input read_input(const std::string& path);

}  // namespace wavetile::bench
