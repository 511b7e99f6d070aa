// What a call must compute: the functor's values for each of its parts.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>
#include <wavetile/gemm.hpp>
#include <wavetile/reference/functors.hpp>
#include <wavetile/reference/scaling.hpp>
#include <wavetile/reference/unwrap.hpp>

namespace wavetile::reference::detail {

using SharedOperand = std::shared_ptr<const HostOperand>;

inline SharedOperand share(HostOperand operand) {
  return std::make_shared<const HostOperand>(std::move(operand));
}

/// The products of a call, before its functor.
struct HostCall {
  AnyView e;  ///< Only its extents.
  SharedOperand a;
  std::vector<SharedOperand> b;  ///< For each branch.
  std::vector<Part> parts;
  Arithmetic arithmetic;
  /// How much further each scaled product may stray, since A itself is in doubt.
  std::shared_ptr<const HostMatrix<double>> doubts = std::make_shared<HostMatrix<double>>(1, 1);
};

struct Expected {
  HostCall call;
  /// For each output, before its scale.
  std::vector<std::vector<ExpectedPart>> outputs;
};

/// Those that the bound depends on, which the layout is not.
inline wavetile::detail::OperandTraits traits_of(const wavetile::detail::AnyScaled& matrix) {
  using wavetile::detail::Scaling;
  if (!matrix.has_blocks() || matrix.is_mx()) {
    return {.type = matrix.values.type,
            .scaling = matrix.has_blocks() ? Scaling::mx : Scaling::none};
  }
  Scaling scaling =
      matrix.block_rows == matrix.block_columns ? Scaling::square_blocks : Scaling::row_blocks;
  if (matrix.has_groups)
    scaling = with_depth(Scaling::groups, std::max(matrix.block_rows, matrix.block_columns));
  if (matrix.has_zeros) scaling = with_zeros(scaling, matrix.zeros.type);
  return {.type = matrix.values.type, .scaling = with_scale_type(scaling, matrix.blocks.type)};
}

inline Arithmetic arithmetic_on_device(ProblemTraits traits, Math math) {
  traits.a.scaling = beside(traits.a.scaling, traits.a.type, traits.b.type);
  traits.b.scaling = beside(traits.b.scaling, traits.b.type, traits.a.type);
  wavetile::detail::Device device;
  throw_on_failure(wavetile::detail::runtime::current_device(device));
  return arithmetic_of(traits, device.arch, math);
}

inline std::vector<SharedOperand> download_branches(const AnyArgument& input, Index n, bool is_read,
                                                    double absent = 0) {
  std::vector<SharedOperand> branches{share(download(input, 0, n, is_read, absent))};
  if (input.is_gated()) branches.push_back(share(download(input, 1, n, is_read, absent)));
  return branches;
}

/// Of a call that has passed its checks.
inline HostCall host_call(const wavetile::detail::WrappedCall& call, Math math) {
  const wavetile::detail::AnyCall& nominal = call.nominal;
  const Arithmetic arithmetic =
      arithmetic_on_device({traits_of(call.a.matrix), traits_of(call.b.matrix)}, math);
  wait_for_device();
  const Extents extents{nominal.e.rows, nominal.e.columns, nominal.a.values.columns};
  const auto& groups = nominal.groups;
  const std::vector<Index> sizes = download_integers(groups.data, groups.count, groups.bytes_each);
  return {nominal.e, share(download(call.a, 0, 0, nominal.reads.product)),
          download_branches(call.b, extents.n, nominal.reads.product),
          nominal.group_axis == Axis::none ? parts_of_batch(extents, nominal.e.batch.count)
          : groups.is_padded
              ? parts_of_padded_groups(extents, sizes)
              : parts_of_groups(extents, nominal.group_axis, sizes, groups.are_offsets),
          arithmetic};
}

/// `IsGated` says whether the call's B is. `Sum` is double for a GEMM of doubles.
template <bool IsGated, class Sum = float, class Op, class... Ds>
Expected expected_of(HostCall call, int outputs, const Fusion<Op, Ds...>& fusion) {
  namespace wt = wavetile::detail;
  const Op& op = fusion.op;
  // Those that are gated are added to the branches, and the others go to the functor.
  std::vector<std::vector<SharedOperand>> added;
  [[maybe_unused]] const auto take = [&]<class D>(const D& d) {
    const AnyArgument any = wt::any_argument(d, call.e.rows, call.e.columns);
    if constexpr (wt::is_gated_view<D>) {
      added.push_back(download_branches(any, call.e.columns, true, -0.0));
      return wt::Tuple<>{};
    } else {
      if (!wt::reads_ds(op)) return wt::tuple_of(share({{1, 1}}));
      return wt::tuple_of(share(download(any.matrix, true, wt::absent_value<Op>)));
    }
  };
  const auto arguments = wt::unpack(fusion.ds, [&](const Ds&... ds) {
    // Braces keep the order.
    const wt::Tuple<decltype(take(ds))...> each{{{take(ds)}...}};
    return wt::unpack(each, [](const auto&... lists) { return (wt::Tuple<>{} + ... + lists); });
  });

  Expected expected{std::move(call), std::vector<std::vector<ExpectedPart>>(outputs)};
  const HostCall& own = expected.call;
  for (const Part& part : own.parts) {
    std::vector<ExpectedPart::Branch> branches;
    branches.reserve(own.b.size());
    for (const SharedOperand& b : own.b)
      branches.push_back({multiply(*own.a, *b, part, own.arithmetic), b.get()});
    for (int output = 0; output < outputs; ++output) {
      const auto finish = [=, doubts = own.doubts](ExpectedPart::Sums sums, Index row,
                                                   Index column) {
        const auto d_at = [&](const SharedOperand& d) {
          return scaled_d(*d, row, column, part.matrix);
        };
        sums[0].error += (*doubts)(row, column);
        for (const auto& d : added) sums = {plus(sums[0], d_at(d[0])), plus(sums[1], d_at(d[1]))};
        return wt::unpack(arguments, [&](const auto&... ds) {
          if constexpr (std::is_same_v<Sum, double>) {
            return double_estimate(op, sums[0], ds->values(row, column, part.matrix)...);
          } else if constexpr (IsGated) {
            return gated_estimate_for(output, op, sums[0], sums[1], d_at(ds)...);
          } else {
            return estimate_for(output, op, sums[0], d_at(ds)...);
          }
        });
      };
      expected.outputs[output].emplace_back(branches, *own.a, part, own.arithmetic, finish);
    }
  }
  return expected;
}

}  // namespace wavetile::reference::detail
