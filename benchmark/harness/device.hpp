// What the measuring tools need of the device. Failures throw.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>
#include <wavetile/runtime/device_buffer.hpp>

namespace wavetile::bench {

#ifdef WAVETILE_SIMULATOR
inline constexpr bool is_simulator = true;
#else
inline constexpr bool is_simulator = false;
#endif

inline void require(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

inline void require(detail::runtime::Error error) {
  require(detail::runtime::status_of(error, "device"));
}

inline detail::Device current_device() {
  detail::Device device;
  require(detail::find_device(device));
  return device;
}

inline std::string device_name() { return current_device().name.items; }

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace wavetile::bench
