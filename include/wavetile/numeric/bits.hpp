#pragma once

#include <wavetile/config.hpp>

namespace wavetile::detail {

// std::bit_cast is a host function to nvcc.
template <class To, class From>
WAVETILE_HOST_DEVICE constexpr To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

}  // namespace wavetile::detail
