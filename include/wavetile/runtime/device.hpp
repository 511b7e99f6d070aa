#pragma once

#include <wavetile/core/arch.hpp>

namespace wavetile::detail {

/// What kernel choice and launch need to know of the calling thread's device.
struct Device {
  Arch arch = Arch::gfx942;
  int compute_units = 0;
};

}  // namespace wavetile::detail
