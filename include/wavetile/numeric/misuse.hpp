#pragma once

#include <stdexcept>
#include <wavetile/config.hpp>

namespace wavetile::detail {

/// For a mistake where no Status can be returned. Code that cannot throw traps.
WAVETILE_HOST_DEVICE void refuse_misuse([[maybe_unused]] const char* message) {
#if defined(__CUDA_ARCH__)
  __trap();
#elif defined(__HIP_DEVICE_COMPILE__) || !defined(__cpp_exceptions)
  __builtin_trap();
#else
  throw std::invalid_argument(message);
#endif
}

}  // namespace wavetile::detail
