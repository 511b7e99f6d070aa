#pragma once

#include <cudaTypedefs.h>

#include <wavetile/runtime/api.hpp>

namespace wavetile::detail::sm90 {

/// Fetched through the runtime, so that programs need not link the driver's library. Null if the
/// driver lacks it.
template <class Function>
Function driver_function(const char* name) {
  void* function = nullptr;
  cudaDriverEntryPointQueryResult found{};
  static_cast<void>(
      cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, &found));
  return reinterpret_cast<Function>(function);
}

}  // namespace wavetile::detail::sm90
