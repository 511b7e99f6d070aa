// Checks the result of a `gemm` or `grouped_gemm` call against an fp64 reference on the host.
#pragma once

#include <wavetile/prerequisites.hpp>
// That comes first, so that its error is the only one.
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>
#include <wavetile/gemm.hpp>
#include <wavetile/reference/download.hpp>
#include <wavetile/reference/estimate.hpp>
#include <wavetile/reference/output_check.hpp>
#include <wavetile/reference/verdict.hpp>

namespace wavetile::reference {
namespace detail {

/// The functor's results, before E's scale.
struct Expected {
  AnyView e;
  std::shared_ptr<const HostOperand> a;
  std::shared_ptr<const HostOperand> b;
  std::vector<ExpectedPart> parts{};
};

/// Those that the bound depends on, which the layout is not.
inline wavetile::detail::OperandTraits traits_of(const wavetile::detail::AnyScaled& matrix) {
  using wavetile::detail::Scaling;
  const Scaling blocks = matrix.is_mx()                              ? Scaling::mx
                         : matrix.block_rows == matrix.block_columns ? Scaling::square_blocks
                                                                     : Scaling::row_blocks;
  return {.type = matrix.values.type, .scaling = matrix.has_blocks() ? blocks : Scaling::none};
}

template <Axis GroupAxis, class A, class B, class E, class Op, class... Ds>
Expected expected_of(Math math, const Groups<GroupAxis>& groups, const A& a, const B& b, const E& e,
                     const Op& op, const Ds&... ds) {
  namespace wt = wavetile::detail;
  const wt::AnyCall call = wt::any_call(groups, a, b, e, op, {});
  throw_on_failure(
      wt::check_call(call, {wt::any_scaled(ds, call.e.rows, call.e.columns)...}, nullptr));
  wt::Device device;
  throw_on_failure(wt::runtime::current_device(device));
  wait_for_device();

  const wt::Reads reads = call.reads;
  const wt::AnyScaled& any_a = call.a;
  const wt::AnyScaled& any_b = call.b;
  const auto share = [](HostOperand operand) {
    return std::make_shared<const HostOperand>(std::move(operand));
  };
  Expected expected{call.e, share(download(any_a, reads.product)),
                    share(download(any_b, reads.product))};
  const Extents extents{expected.e.rows, expected.e.columns, any_a.values.columns};
  const std::vector<Part> parts =
      GroupAxis == Axis::none
          ? parts_of_batch(extents, expected.e.batch.count)
          : parts_of_groups(extents, GroupAxis, download(groups.sizes), groups.sizes.are_offsets);
  const Arithmetic arithmetic =
      arithmetic_of({traits_of(any_a), traits_of(any_b)}, device.arch, math);

  [[maybe_unused]] const auto d_values = [&](const auto& d) {
    if (!reads.ds) return share({{1, 1}});
    return share(download(wt::any_scaled(d, extents.m, extents.n), true, wt::absent_value<Op>));
  };
  const auto compute = [&](const auto&... values) {
    for (const Part& part : parts) {
      const auto finish = [=](Estimate sum, [[maybe_unused]] Index row,
                              [[maybe_unused]] Index column) {
        return estimate(op, sum, scaled_d(*values, row, column, part.matrix)...);
      };
      expected.parts.emplace_back(multiply(*expected.a, *expected.b, part, arithmetic), *expected.a,
                                  *expected.b, part, arithmetic, finish);
    }
  };
  compute(d_values(ds)...);
  return expected;
}

inline Verdict verdict_on(const Expected& expected, const AnyView& e,
                          const OutputScaling& scaling) {
  namespace wt = wavetile::detail;
  if (e.rows != expected.e.rows || e.columns != expected.e.columns) {
    return {false, concat("E: extents ", extents_of(e), " must be ", extents_of(expected.e))};
  }
  if (e.batch.count != expected.e.batch.count) {
    return {false, concat("E: batch count ", e.batch.count, " must be ", expected.e.batch.count)};
  }
  throw_on_failure(check_output("E", e));
  wait_for_device();
  const HostMatrix<double> actual = download(e);
  std::optional<float> amax;
  if (scaling.amax != nullptr)
    amax = static_cast<float>(download(wt::any_float(scaling.amax))(0, 0));
  OutputCheck output(actual, e.type, download(wt::any_float(scaling.scale), true, 1)(0, 0), amax);
  for (const ExpectedPart& part : expected.parts) output.check(part);
  return output.verdict();
}

}  // namespace detail

/// What a call must compute, for checking any number of results.
class Expectation {
 public:
  /// Takes the arguments and the `Math` of a `gemm` call, waits for the device, and reads the
  /// inputs. A user's functor must be callable on the host.
  template <class A, class B, class E, class Op = MultiDAdd, class... Ds>
  Expectation(const A& a, const B& b, const E& e,
              const Fusion<Op, Ds...>& fusion = fuse(MultiDAdd{}), Math math = Math::precise)
      : Expectation(Groups<detail::Axis::none>{}, a, b, e, fusion, math) {}

  /// The same for `grouped_gemm`. What no group covers is not checked.
  template <detail::Axis Axis, class A, class B, class E, class Op = MultiDAdd, class... Ds>
  Expectation(const Groups<Axis>& groups, const A& a, const B& b, const E& e,
              const Fusion<Op, Ds...>& fusion = fuse(MultiDAdd{}), Math math = Math::precise) {
    try {
      expected_ = wavetile::detail::unpack(fusion.ds, [&](const Ds&... ds) {
        return detail::expected_of(math, groups, a, b, e, fusion.op, ds...);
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
      return detail::verdict_on(expected_, wt::any_view(wt::values_of(e)), wt::scaling_of(e));
    } catch (const std::runtime_error& error) {
      return {false, error.what()};
    }
  }

 private:
  detail::Expected expected_;
  std::string failure_;
};

/// Checks an earlier `gemm`, given its arguments. If E was also a D, pass a copy of that D.
template <Math M = Math::precise, class A, class B, class E, class Op, class... Ds>
[[nodiscard]] Verdict verify(const A& a, const B& b, const E& e, const Fusion<Op, Ds...>& fusion) {
  return Expectation(a, b, e, fusion, M).check(e);
}

template <Math M = Math::precise, class A, class B, class E>
[[nodiscard]] Verdict verify(const A& a, const B& b, const E& e) {
  return verify<M>(a, b, e, fuse(MultiDAdd{}));
}

/// The same for `grouped_gemm`.
template <Math M = Math::precise, detail::Axis Axis, class A, class B, class E, class Op,
          class... Ds>
[[nodiscard]] Verdict verify(const Groups<Axis>& groups, const A& a, const B& b, const E& e,
                             const Fusion<Op, Ds...>& fusion) {
  return Expectation(groups, a, b, e, fusion, M).check(e);
}

template <Math M = Math::precise, detail::Axis Axis, class A, class B, class E>
[[nodiscard]] Verdict verify(const Groups<Axis>& groups, const A& a, const B& b, const E& e) {
  return verify<M>(groups, a, b, e, fuse(MultiDAdd{}));
}

}  // namespace wavetile::reference
