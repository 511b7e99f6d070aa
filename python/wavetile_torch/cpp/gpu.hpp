// How a call reaches a GPU's tensors: in place, with their device made current.
#pragma once

#include <dlpack/dlpack.h>

#include <span>
#include <wavetile/runtime/api.hpp>

namespace wavetile_torch {

class DeviceAccess {
 public:
  DeviceAccess() = default;
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;

  ~DeviceAccess() {
    if (has_switched_) static_cast<void>(WAVETILE_GPU(SetDevice)(previous_));
  }

  [[nodiscard]] wavetile::Status begin(std::span<const DLTensor* const> tensors) {
    const int wanted = tensors.front()->device.device_id;
    auto error = WAVETILE_GPU(GetDevice)(&previous_);
    has_switched_ = error == WAVETILE_GPU(Success) && previous_ != wanted;
    if (has_switched_) error = WAVETILE_GPU(SetDevice)(wanted);
    return wavetile::detail::runtime::status_of(error, "device");
  }

  static void* scratch(const DLTensor& tensor) { return tensor.data; }

  static void* address(const DLTensor& tensor, bool /*is_written*/) {
    return static_cast<char*>(tensor.data) + tensor.byte_offset;
  }

  static void end() {}

 private:
  int previous_ = 0;
  bool has_switched_ = false;
};

}  // namespace wavetile_torch
