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
      R != Role::argument || std::is_same_v<Op, Linear> || (ds_may_be_absent<Op> && !is_full);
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

struct Extents {
  Index m;
  Index n;
  Index k;
};

/// The part of a problem that no type changes.
struct ProblemShape : Extents {
  Index batches = 1;  ///< Or groups.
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
  bool stores = true;  ///< False if the epilogue is the caller's own.

  [[nodiscard]] constexpr bool gathers() const { return a.is_gathered || b.is_gathered; }
  constexpr bool operator==(const ProblemTraits&) const = default;
};

constexpr ProblemTraits transposed(ProblemTraits traits) {
  const OperandTraits a = traits.a;
  traits.a = traits.b;
  traits.b = a;
  return traits;
}

/// From the caller's view of a policy, traits or tile order to the kernel's, or back.
template <class T>
constexpr T oriented(const T& value, Layout e_layout) {
  return e_layout == Layout::col_major ? transposed(value) : value;
}

/// K is cut only where a step, and each block of scales, begins.
constexpr int unit_of_k(int tile_k, const ProblemTraits& traits) {
  const auto block_of = [](const OperandTraits& operand) {
    return operand.scaling == Scaling::none ? 1 : scale_depth(operand.scaling);
  };
  return max(tile_k, max(block_of(traits.a), block_of(traits.b)));
}

/// `ElementE` is void if the epilogue is the caller's own.
template <class TileOrder, class OperandA, class OperandB, class ElementE, class... Ds>
struct Problem : ProblemShape {
  static constexpr bool stores = !std::is_void_v<ElementE>;
  using Order = TileOrder;
  using A = OperandA;
  using B = OperandB;
  using Output = std::conditional_t<stores, ElementE, float>;
  /// One `Each<D>` for each D tensor.
  template <template <class> class Each>
  using PerD = Tuple<Each<Ds>...>;

  static_assert(concepts::OperandSource<typename A::Source> &&
                concepts::OperandSource<typename B::Source>);

  static constexpr Axis group_axis = group_axis_of<Order>;
  static constexpr bool can_split = lets_split<Order>;
  static constexpr bool has_col_major_d = (false || ... || (Ds::kind == DKind::col_major));
  static constexpr int d_count = sizeof...(Ds);
  static constexpr bool has_output_scaling = (false || ... || (Ds::role == Role::scales_output));
  static constexpr ProblemTraits traits{
      A::traits,
      B::traits,
      element_type_of<Output>,
      (0 + ... + (Ds::is_full ? bytes_of<typename Ds::Element> : 0)),
      (0 + ... + (Ds::is_vector ? 1 : 0)),
      (0 + ... + (Ds::kind == DKind::scalar ? 1 : 0)),
      stores};

  Order order;
  A a;
  B b;
  Results<ElementE> e;
  Tuple<Ds...> ds;
};

template <class Problem, int I>
using DAt = std::remove_cvref_t<decltype(get<I>(std::declval<const Problem&>().ds))>;

template <class Order, class A, class B, class E, class... Ds>
constexpr Problem<Order, A, B, E, Ds...> assemble(const ProblemShape& shape, const Order& order,
                                                  const A& a, const B& b, const Results<E>& e,
                                                  const Tuple<Ds...>& ds) {
  return {shape, order, a, b, e, ds};
}

/// `problem` with other operands.
template <class Old, class A, class B>
constexpr auto with_operands(const Old& problem, const A& a, const B& b) {
  return assemble(problem, problem.order, a, b, problem.e, problem.ds);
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

/// The scales of A and B that do not change along K.
template <class A, class B>
constexpr auto factors_of(const A& a, const B& b, Index k) {
  return d_tensors_of<Role::scales_product>(a.factors, k > 0) +
         d_tensors_of<Role::scales_product>(b.factors, k > 0);
}

/// A, B and the Ds are ScaledViews. `order` is already as the kernel sees it.
template <class Order, class A, class B, class E, class... Ds>
constexpr auto make_problem(Reads reads, const Order& order, const A& a, const B& b, const E& e,
                            const Ds&... ds) {
  using wavetile::transposed;
  if constexpr (ValuesOf<E>::layout == Layout::col_major) {
    auto problem =
        make_problem(reads, order, transposed(b), transposed(a), transposed(e), transposed(ds)...);
    problem.is_transposed = true;
    return problem;
  } else {
    const auto& results = values_of(e);
    const Index k = reads.product ? a.values.columns : 0;
    const Index batches =
        group_axis_of<Order> == Axis::none ? results.batch.count : sizes_of(order).count;
    return assemble(
        {{results.rows, results.columns, k}, batches}, order, operand_of(a),
        operand_of(transposed(b)),
        Results<typename ValuesOf<E>::Element>{results.data, leading_dimension(results),
                                               stride_of(results.batch), scaling_of(e).amax},
        arguments_of(Indices<sizeof...(Ds)>{}, reads.ds, ds...) + factors_of(a, b, k) +
            output_scale_of(e));
  }
}

}  // namespace wavetile::detail
