// A pointer to ordinary host memory would otherwise show only as a fault in the kernel.
#pragma once

#include <wavetile/problem/any_view.hpp>
#include <wavetile/runtime/api.hpp>

namespace wavetile::detail {

WAVETILE_COMPACT inline Status check_reach(const Name& name, const AnyView& view, Stream stream) {
  if (view.data == nullptr || view.is_empty() || view.batch.pointers != nullptr ||
      !runtime::is_out_of_reach(view.data, stream)) {
    return {};
  }
  return failure(StatusCode::invalid_pointer, name,
                 ": the pointer is to host memory, which the device cannot reach; copy the data to "
                 "a DeviceBuffer");
}

WAVETILE_COMPACT inline Status check_reach(const Name& name, const AnyScaled& matrix,
                                           Stream stream) {
  Status status = check_reach(name, matrix.values, stream);
  if (status.ok()) status = check_reach(name.scales(), matrix.factors, stream);
  if (status.ok()) status = check_reach(name.zeros(), matrix.zeros, stream);
  return status.ok() ? check_reach(name.scales(), matrix.blocks, stream) : status;
}

}  // namespace wavetile::detail
