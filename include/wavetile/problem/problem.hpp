// A problem as kernels see it. E is always row-major here: a column-major E is computed as the
// transposed product, which halves the number of epilogues.
#pragma once

#include <cstdint>
#include <wavetile/problem/functors.hpp>
#include <wavetile/problem/fusion.hpp>
#include <wavetile/problem/groups.hpp>
#include <wavetile/problem/operand.hpp>
#include <wavetile/problem/policy.hpp>
#include <wavetile/problem/scaled_views.hpp>
#include <wavetile/tile_order/all_tiles.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail {

enum class DKind : std::uint8_t { row_major, col_major, per_row, per_column, scalar };

/// Scales that do not change along K reach the epilogue as further Ds, after the functor's own.
/// A role that is not one of these is the index of the D that is scaled.
struct Role {
  static constexpr int argument = -1;
  static constexpr int scales_product = -2;
  static constexpr int scales_output = -3;
};

/// A null `data` means that the tensor is absent, or that the functor does not read it.
template <class T, DKind K, int R = Role::argument>
struct DTensor {
  using Element = T;
  static constexpr DKind kind = K;
  static constexpr int role = R;
  static constexpr bool is_full = K == DKind::row_major || K == DKind::col_major;
  static constexpr bool is_vector = K == DKind::per_row || K == DKind::per_column;

  template <class Op>
  static constexpr bool may_be_null =
      R != Role::argument || std::is_same_v<Op, Linear> || (is_built_in<Op> && !is_full);
  template <class Op>
  static constexpr float absent = R == Role::argument ? absent_value<Op> : 1.0F;

  const T* data;
  Index ld;
  Index batch_stride = 0;

  [[nodiscard]] WAVETILE_HOST_DEVICE const T* at(Index batch, Index row, Index column) const {
    const T* first = data + batch * batch_stride;
    if constexpr (K == DKind::row_major) return first + row * ld + column;
    if constexpr (K == DKind::col_major) return first + column * ld + row;
    if constexpr (K == DKind::per_row) return first + row;
    if constexpr (K == DKind::per_column) return first + column;
    return first;
  }
};

/// The part of a problem that no type changes.
struct ProblemShape : Extents {
  Index batches = 1;  ///< Or groups.
  GroupSizes groups{};
  /// The extent that they cut. Unlike k, it stays as it is where A and B are not read.
  Index grouped_extent = 0;
  /// The caller's E was column-major. Messages turn m and n back.
  bool is_transposed = false;
};

/// Of one matrix of a batch, or of a group of the mean size.
constexpr Extents mean_extents(const ProblemShape& problem, Axis group_axis) {
  const auto mean = [&](Index extent, Axis axis) {
    return axis == group_axis ? ceil_div(extent, problem.batches) : extent;
  };
  return {mean(problem.m, Axis::m), mean(problem.n, Axis::n), mean(problem.k, Axis::k)};
}

/// Each group of rows or columns may begin and end inside a tile.
constexpr Index most_tiles(const ProblemShape& problem, Axis group_axis, const Shape& tile) {
  const Index rows = ceil_div(problem.m, tile.m);
  const Index columns = ceil_div(problem.n, tile.n);
  if (group_axis == Axis::m) return (rows + 2 * min(problem.batches, problem.m)) * columns;
  if (group_axis == Axis::n) return rows * (columns + 2 * min(problem.batches, problem.n));
  return rows * columns * problem.batches;
}

template <class T>
struct Results {
  T* data;
  Index ld;
  Index batch_stride;
  float* amax;
};

/// What the policy rules need to know of a problem's types.
struct ProblemTraits {
  OperandTraits a{};
  OperandTraits b{};
  ElementType output = ElementType::fp16;
  int full_d_bytes = 0;  ///< Of one element of each full D, summed.
  int vector_ds = 0;
  int scalar_ds = 0;

  constexpr bool operator==(const ProblemTraits&) const = default;
};

constexpr ProblemTraits transposed(ProblemTraits traits) {
  const OperandTraits a = traits.a;
  traits.a = traits.b;
  traits.b = a;
  return traits;
}

template <Axis GroupAxis, class OperandA, class OperandB, class ElementE, class... Ds>
struct Problem : ProblemShape {
  using A = OperandA;
  using B = OperandB;
  using Output = ElementE;
  /// One `Each<D>` for each D tensor.
  template <template <class> class Each>
  using PerD = Tuple<Each<Ds>...>;

  static constexpr Axis group_axis = GroupAxis;
  static constexpr bool has_col_major_d = (false || ... || (Ds::kind == DKind::col_major));
  static constexpr int d_count = sizeof...(Ds);
  static constexpr bool has_output_scaling = (false || ... || (Ds::role == Role::scales_output));
  static constexpr ProblemTraits traits{
      A::traits,
      B::traits,
      element_type_of<Output>,
      (0 + ... + (Ds::is_full ? bytes_of<typename Ds::Element> : 0)),
      (0 + ... + (Ds::is_vector ? 1 : 0)),
      (0 + ... + (Ds::kind == DKind::scalar ? 1 : 0))};

  A a;
  B b;
  Results<Output> e;
  Tuple<Ds...> ds;

  /// The functor's result for one element, given its sum and each of its `ds`.
  template <class Op>
  WAVETILE_DEVICE static float evaluate(const Op& op, float sum, Array<float, d_count> ds) {
    scale_ds(ds, Indices<d_count>{});
    return detail::apply(op, scale_sum(sum, ds, Indices<factor_count>{}), ds,
                         Indices<(0 + ... + (Ds::role == Role::argument ? 1 : 0))>{});
  }

  /// What is rounded to E's type.
  WAVETILE_DEVICE static float scale_output(float result,
                                            [[maybe_unused]] const Array<float, d_count>& ds) {
    if constexpr (has_output_scaling) result *= ds[d_count - 1];
    return result;
  }

 private:
  /// A's and B's scales are the last Ds before that of E.
  static constexpr int factor_count = (0 + ... + (Ds::role == Role::scales_product ? 1 : 0));
  static constexpr int first_factor = d_count - (has_output_scaling ? 1 : 0) - factor_count;

  template <int... Is>
  WAVETILE_DEVICE static float scale_sum(float sum,
                                         [[maybe_unused]] const Array<float, d_count>& ds,
                                         std::integer_sequence<int, Is...> /*factors*/) {
    return scaled_product(sum, ds[first_factor + Is]...);
  }

  template <int... Is>
  WAVETILE_DEVICE static void scale_ds([[maybe_unused]] Array<float, d_count>& ds,
                                       std::integer_sequence<int, Is...> /*indices*/) {
    (scale_d<Ds::role>(ds, Is), ...);
  }

  template <int R>
  WAVETILE_DEVICE static void scale_d([[maybe_unused]] Array<float, d_count>& ds,
                                      [[maybe_unused]] int index) {
    if constexpr (R >= 0) ds[R] *= ds[index];
  }
};

template <class Problem, int I>
using DAt = std::remove_cvref_t<decltype(get<I>(std::declval<const Problem&>().ds))>;

template <Axis GroupAxis, class A, class B, class E, class... Ds>
constexpr Problem<GroupAxis, A, B, E, Ds...> assemble(const ProblemShape& shape, const A& a,
                                                      const B& b, const Results<E>& e,
                                                      const Tuple<Ds...>& ds) {
  return {shape, a, b, e, ds};
}

/// `problem` with other operands.
template <class Old, class A, class B>
constexpr auto with_operands(const Old& problem, const A& a, const B& b) {
  return assemble<Old::group_axis>(problem, a, b, problem.e, problem.ds);
}

template <int R, class T, Layout L>
constexpr auto d_tensors_of(const MatrixView<T, L>& view, bool is_read) {
  constexpr DKind kind = L == Layout::row_major ? DKind::row_major : DKind::col_major;
  return tuple_of(DTensor<std::remove_const_t<T>, kind, R>{
      is_read ? view.data : nullptr, leading_dimension(view), stride_of(view.batch)});
}

template <int R, class T, Broadcast B>
constexpr auto d_tensors_of(const BroadcastView<T, B>& view, bool is_read) {
  constexpr DKind kind = B == Broadcast::per_row      ? DKind::per_row
                         : B == Broadcast::per_column ? DKind::per_column
                                                      : DKind::scalar;
  return tuple_of(DTensor<std::remove_const_t<T>, kind, R>{is_read ? view.data : nullptr, 0,
                                                           stride_of(view.batch)});
}

template <int R>
constexpr Tuple<> d_tensors_of(NoScales /*none*/, bool /*is_read*/) {
  return {};
}

/// Which inputs the functor looks at.
struct Reads {
  bool product = true;
  bool ds = true;
};

template <class Op>
constexpr Reads reads_of(const Op& op) {
  return {reads_product(op), reads_ds(op)};
}

/// The functor's Ds, and then their scales. Those of an absent D are absent too.
template <int... Is, class... Ds>
constexpr auto arguments_of(std::integer_sequence<int, Is...> /*indices*/,
                            [[maybe_unused]] bool is_read, const Ds&... ds) {
  return (Tuple<>{} + ... + d_tensors_of<Role::argument>(ds.values, is_read)) +
         (Tuple<>{} + ... + d_tensors_of<Is>(ds.factors, is_read && ds.values.data != nullptr));
}

template <class E>
constexpr auto output_scale_of([[maybe_unused]] const E& e) {
  if constexpr (is_output_view<E>) {
    using Scale = DTensor<float, DKind::scalar, Role::scales_output>;
    return tuple_of(Scale{e.scaling.scale, 0});
  } else {
    return Tuple<>{};
  }
}

/// A, B and the Ds are ScaledViews.
template <Axis GroupAxis, class A, class B, class E, class... Ds>
constexpr auto make_problem(Reads reads, const GroupSizes& groups, const A& a, const B& b,
                            const E& e, const Ds&... ds) {
  using wavetile::transposed;
  if constexpr (ValuesOf<E>::layout == Layout::col_major) {
    auto problem = make_problem<detail::transposed(GroupAxis)>(
        reads, groups, transposed(b), transposed(a), transposed(e), transposed(ds)...);
    problem.is_transposed = true;
    return problem;
  } else {
    const auto& results = values_of(e);
    const Index k = reads.product ? a.values.columns : 0;
    const Index batches = GroupAxis == Axis::none ? results.batch.count : groups.count;
    const Index grouped = GroupAxis == Axis::m   ? results.rows
                          : GroupAxis == Axis::n ? results.columns
                                                 : a.values.columns;
    return assemble<GroupAxis>(
        {{results.rows, results.columns, k}, batches, groups, grouped}, operand_of(a),
        operand_of(transposed(b)),
        Results<typename ValuesOf<E>::Element>{results.data, leading_dimension(results),
                                               stride_of(results.batch), scaling_of(e).amax},
        arguments_of(Indices<sizeof...(Ds)>{}, reads.ds, ds...) +
            d_tensors_of<Role::scales_product>(a.factors, k > 0) +
            d_tensors_of<Role::scales_product>(b.factors, k > 0) + output_scale_of(e));
  }
}

}  // namespace wavetile::detail
