// Brings the arguments of a call to the host. Failures throw.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <vector>
#include <wavetile/reference/product.hpp>
#include <wavetile/runtime/api.hpp>

namespace wavetile::reference::detail {

inline void throw_on_failure(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

inline void wait_for_device() {
  namespace runtime = wavetile::detail::runtime;
  throw_on_failure(runtime::status_of(runtime::synchronize_device(), "verify"));
}

inline void download_bytes(void* to, const void* from, Index bytes) {
  namespace runtime = wavetile::detail::runtime;
  if (bytes == 0) return;
  const runtime::Error error = runtime::copy_to_host(to, from, static_cast<std::size_t>(bytes));
  throw_on_failure(runtime::status_of(error, "verify"));
}

/// The values of a view of device memory, or `absent` in their place if it is null or unread.
inline HostMatrix<double> download(const AnyView& view, bool is_read = true, double absent = 0) {
  if (!is_read || view.data == nullptr || view.is_empty()) return {view.rows, view.columns, absent};
  // Padding is skipped, since it may be far larger than the matrix. Lines that overlap stay so.
  const Index dense = wavetile::detail::round_up(view.line_length(), is_packed(view.type) ? 8 : 1);
  AnyView host = view;
  host.ld = view.lines() == 1 ? 0 : std::min(view.ld, dense);
  const Index span = wavetile::detail::round_up((view.lines() - 1) * host.ld + dense, 8);
  host.batch = {view.batch_stride() == 0 && view.batch.inner == 0 ? 1 : view.batch.count, span};
  const Index runs = view.ld == host.ld ? 1 : view.lines();
  const Index run_bytes = (view.lines() - runs) * host.pitch_bytes() + view.line_bytes();
  const Index span_bytes = bytes_in(span, view.type);
  std::vector<std::byte> bytes(static_cast<std::size_t>(host.batch.count * span_bytes));
  for (Index matrix = 0; matrix < host.batch.count; ++matrix) {
    const auto* from = static_cast<const std::byte*>(view.start_of(matrix));
    if (view.batch.pointers != nullptr) {
      download_bytes(static_cast<void*>(&from),
                     static_cast<const void*>(view.batch.pointers + matrix), sizeof from);
    }
    for (Index run = 0; run < runs; ++run) {
      download_bytes(bytes.data() + matrix * span_bytes + run * host.pitch_bytes(),
                     from + run * view.pitch_bytes(), run_bytes);
    }
  }
  host.data = bytes.data();
  return widen(host);
}

inline HostOperand download(const wavetile::detail::AnyScaled& matrix, bool is_read,
                            double absent = 0) {
  HostOperand operand{download(matrix.values, is_read, absent)};
  if (!is_read || matrix.values.data == nullptr) return operand;
  if (matrix.factors.data != nullptr) operand.factors = download(matrix.factors);
  if (matrix.has_blocks()) {
    operand.blocks = download(matrix.blocks);
    operand.block_rows = matrix.block_rows;
    operand.block_columns = matrix.block_columns;
  }
  if (matrix.has_zeros) {
    const HostMatrix<double> zeros = download(matrix.zeros);
    operand.subtract(zeros);
  }
  return operand;
}

inline std::vector<Index> download_integers(const void* data, Index count, int bytes_each) {
  const auto read = [&]<class Integer>(Integer) {
    std::vector<Integer> host(static_cast<std::size_t>(count));
    download_bytes(host.data(), data, count * bytes_each);
    return std::vector<Index>(host.begin(), host.end());
  };
  return bytes_each == 4 ? read(std::int32_t{}) : read(std::int64_t{});
}

}  // namespace wavetile::reference::detail
