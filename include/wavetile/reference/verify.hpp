// Checks the result of a `gemm` call against an fp64 reference on the host.
#pragma once

#include <wavetile/gemm.hpp>

#ifdef WAVETILE_USABLE

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>
#include <wavetile/reference/estimate.hpp>
#include <wavetile/reference/scaling.hpp>
#include <wavetile/reference/verdict.hpp>

namespace wavetile::reference {
namespace detail {

inline void throw_on_failure(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

inline void wait_for_device() {
  namespace runtime = wavetile::detail::runtime;
  throw_on_failure(runtime::status_of(runtime::synchronize_device(), "verify"));
}

/// The values of a view of device memory, or `absent` in their place if it is null or unread.
inline HostMatrix<double> download(AnyView view, bool is_read = true, double absent = 0) {
  namespace runtime = wavetile::detail::runtime;
  if (!is_read || view.data == nullptr || view.is_empty()) return {view.rows, view.columns, absent};
  // Padding is skipped, since it may be far larger than the matrix.
  const Index ld =
      is_packed(view.type) ? wavetile::detail::round_up(view.line_length(), 8) : view.line_length();
  const Index pitch = bytes_in(ld, view.type);
  const Index runs = view.ld == ld ? 1 : view.lines();
  const Index run_bytes = (view.lines() - runs) * pitch + view.line_bytes();
  std::vector<std::byte> bytes(static_cast<std::size_t>(view.lines() * pitch));
  for (Index run = 0; run < runs; ++run) {
    const auto* from = static_cast<const std::byte*>(view.data) + run * view.pitch_bytes();
    const runtime::Error error = runtime::copy_to_host(bytes.data() + run * pitch, from,
                                                       static_cast<std::size_t>(run_bytes));
    throw_on_failure(runtime::status_of(error, "verify"));
  }
  view.data = bytes.data();
  view.ld = ld;
  return widen(view);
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
  return operand;
}

/// The functor's results, before E's scale.
template <class A, class B, class E, class Op, class... Ds>
HostMatrix<Estimate> results_of(Math math, const A& a, const B& b, const E& e, const Op& op,
                                const Ds&... ds) {
  namespace wt = wavetile::detail;
  throw_on_failure(wt::check_call(wt::NoGroups{}, a, b, e, {}, op, ds...));
  wt::Device device;
  throw_on_failure(wt::runtime::current_device(device));
  wait_for_device();

  const wt::Reads reads = wt::reads_of(op);
  const HostOperand left = download(wt::any_scaled(a, wt::Depth::columns), reads.product);
  const HostOperand right = download(wt::any_scaled(b, wt::Depth::rows), reads.product);
  const ProblemTraits traits{decltype(wt::operand_of(wt::as_scaled(a)))::traits,
                             decltype(wt::operand_of(transposed(wt::as_scaled(b))))::traits};
  HostMatrix<Estimate> results = multiply(left, right, traits, device.arch, math);

  [[maybe_unused]] const auto d_values = [&](const auto& d) {
    if (!reads.ds) return HostOperand{{1, 1}};
    return download(wt::any_scaled(d, results.rows(), results.columns()), true,
                    wt::absent_value<Op>);
  };
  const auto apply_functor = [&](const auto&... values) {
    for (Index row = 0; row < results.rows(); ++row) {
      for (Index column = 0; column < results.columns(); ++column) {
        Estimate& result = results(row, column);
        result = estimate(op, scaled_product(result, left, right, row, column),
                          scaled_d(values, row, column)...);
      }
    }
  };
  apply_functor(d_values(ds)...);
  return results;
}

inline Verdict check_output(const HostMatrix<Estimate>& expected, const AnyView& e,
                            const OutputScaling& scaling) {
  namespace wt = wavetile::detail;
  if (e.rows != expected.rows() || e.columns != expected.columns()) {
    return {false, wt::concat("E: extents ", extents_of(e), " must be ", expected.rows(), " x ",
                              expected.columns())};
  }
  throw_on_failure(check_memory("E", e));
  wait_for_device();
  const double scale = download(wt::any_float(scaling.scale), true, 1)(0, 0);
  const auto amax = static_cast<float>(download(wt::any_float(scaling.amax))(0, 0));
  return compare_output(download(e), e.type, scale, scaling.amax != nullptr ? &amax : nullptr,
                        expected);
}

}  // namespace detail

/// What a `gemm` call must compute, for checking any number of results.
class Expectation {
 public:
  /// Takes the arguments and the `Math` of the call, waits for the device, and reads the inputs. A
  /// user's functor must be callable on the host.
  template <class A, class B, class E, class Op = MultiDAdd, class... Ds>
  Expectation(const A& a, const B& b, const E& e,
              const Fusion<Op, Ds...>& fusion = fuse(MultiDAdd{}), Math math = Math::precise) {
    try {
      results_ = wavetile::detail::unpack(fusion.ds, [&](const Ds&... ds) {
        return detail::results_of(math, a, b, e, fusion.op, ds...);
      });
    } catch (const std::runtime_error& error) {
      failure_ = error.what();
    }
  }

  /// Waits for the device, and checks every element of E, and amax.
  template <class E>
  [[nodiscard]] Verdict check(const E& e) const {
    namespace wt = wavetile::detail;
    if (!failure_.empty()) return {false, failure_};
    try {
      return detail::check_output(results_, wt::any_view(wt::values_of(e)), wt::scaling_of(e));
    } catch (const std::runtime_error& error) {
      return {false, error.what()};
    }
  }

 private:
  detail::HostMatrix<Estimate> results_{0, 0};
  std::string failure_;
};

/// Checks an earlier call, given its arguments. If E was also a D, pass a copy of that D.
template <Math M = Math::precise, class A, class B, class E, class Op, class... Ds>
[[nodiscard]] Verdict verify(const A& a, const B& b, const E& e, const Fusion<Op, Ds...>& fusion) {
  return Expectation(a, b, e, fusion, M).check(e);
}

template <Math M = Math::precise, class A, class B, class E>
[[nodiscard]] Verdict verify(const A& a, const B& b, const E& e) {
  return verify<M>(a, b, e, fuse(MultiDAdd{}));
}

}  // namespace wavetile::reference

#endif
