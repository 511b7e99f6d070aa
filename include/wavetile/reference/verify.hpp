// Checks the result of a `gemm` call against an fp64 reference on the host.
#pragma once

#include <wavetile/gemm.hpp>

#ifdef WAVETILE_USABLE

#include <cstddef>
#include <stdexcept>
#include <vector>
#include <wavetile/reference/estimate.hpp>
#include <wavetile/reference/host_matrix.hpp>
#include <wavetile/reference/verdict.hpp>

namespace wavetile::reference {
namespace detail {

inline void throw_on_failure(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

/// The values of a view of device memory, or `absent` in their place if it is null or unread.
inline HostMatrix<double> download(AnyView view, bool is_read = true, double absent = 0) {
  namespace runtime = wavetile::detail::runtime;
  if (!is_read || view.data == nullptr || view.is_empty()) return {view.rows, view.columns, absent};
  // Padding is skipped, since it may be far larger than the matrix.
  const bool is_dense = view.ld == view.line_length();
  const Index runs = is_dense ? 1 : view.lines();
  const Index size = size_of(view.type);
  const Index run_bytes = view.rows * view.columns / runs * size;
  std::vector<std::byte> bytes(static_cast<std::size_t>(runs * run_bytes));
  for (Index run = 0; run < runs; ++run) {
    const auto* from = static_cast<const std::byte*>(view.data) + run * view.ld * size;
    const runtime::Error error = runtime::copy_to_host(bytes.data() + run * run_bytes, from,
                                                       static_cast<std::size_t>(run_bytes));
    throw_on_failure(runtime::status_of(error, "verify"));
  }
  view.data = bytes.data();
  view.ld = view.line_length();
  return widen(view);
}

template <class A, class B, class E, class Op, class... Ds>
Verdict verify_or_throw(const A& a, const B& b, const E& e, const Op& op, const Ds&... ds) {
  namespace wt = wavetile::detail;
  const wt::Reads reads{wt::reads_product(op), wt::reads_ds(op)};
  throw_on_failure(wt::check_problem(wt::any_view(a), wt::any_view(b), wt::any_view(e),
                                     {wt::any_view(ds, e.rows, e.columns)...}, reads,
                                     wt::is_built_in<Op>));
  wt::Device device;
  throw_on_failure(wt::runtime::current_device(device));
  throw_on_failure(wt::runtime::status_of(wt::runtime::synchronize_device(), "verify"));

  const auto operand = [&](const AnyView& view) {
    HostMatrix<double> values = download(view, reads.product);
    flush_as_target_does(values, view.type, device.arch);
    return values;
  };
  const HostMatrix<Estimate> product = multiply(operand(wt::any_view(a)), operand(wt::any_view(b)));
  [[maybe_unused]] const auto d_values = [&](const AnyView& view) {
    return reads.ds ? download(view, true, wt::absent_value<Op>) : HostMatrix<double>(1, 1);
  };
  const auto compare_given = [&](const auto&... values) {
    return compare(download(wt::any_view(e)), wt::any_view(e).type, [&](Index row, Index column) {
      return estimate(op, product(row, column), values(row, column)...);
    });
  };
  return compare_given(d_values(wt::any_view(ds, e.rows, e.columns))...);
}

}  // namespace detail

/// Takes the arguments of an earlier `gemm` call, waits for the device, and checks every element
/// of E. A user's functor must be callable on the host. If E was also a D, pass a copy of that D.
template <class A, class B, class E, class Op, class... Ds>
[[nodiscard]] Verdict verify(const A& a, const B& b, const E& e, const Fusion<Op, Ds...>& fusion) {
  try {
    return wavetile::detail::unpack(fusion.ds, [&](const Ds&... ds) {
      return detail::verify_or_throw(a, b, e, fusion.op, ds...);
    });
  } catch (const std::runtime_error& error) {
    return {false, error.what()};
  }
}

template <class A, class B, class E>
[[nodiscard]] Verdict verify(const A& a, const B& b, const E& e) {
  return verify(a, b, e, fuse(MultiDAdd{}));
}

}  // namespace wavetile::reference

#endif
