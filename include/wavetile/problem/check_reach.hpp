// A pointer to ordinary host memory would otherwise show only as a fault in the kernel.
#pragma once

#include <string>
#include <wavetile/problem/any_view.hpp>
#include <wavetile/runtime/api.hpp>

namespace wavetile::detail {

inline Status check_reach(const std::string& name, const AnyView& view, Stream stream,
                          const char* part = "") {
  if (view.data == nullptr || view.is_empty() || !runtime::is_out_of_reach(view.data, stream)) {
    return {};
  }
  return failure(StatusCode::invalid_pointer, name, part,
                 ": the pointer is to host memory, which the device cannot reach; copy the data to "
                 "a DeviceBuffer");
}

inline Status check_reach(const std::string& name, const AnyScaled& matrix, Stream stream) {
  Status status = check_reach(name, matrix.values, stream);
  if (status.ok()) status = check_reach(name, matrix.factors, stream, "'s scales");
  return status.ok() ? check_reach(name, matrix.blocks, stream, "'s scales") : status;
}

}  // namespace wavetile::detail
