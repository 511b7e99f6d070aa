// A problem as kernels see it. A plain E is always row-major here: a column-major one is computed
// as the transposed product, which halves the number of epilogues.
#pragma once

#include <cstdint>
#include <wavetile/problem/d_tensor.hpp>
#include <wavetile/problem/fusion.hpp>
#include <wavetile/problem/groups.hpp>
#include <wavetile/problem/policy.hpp>
#include <wavetile/problem/results.hpp>
#include <wavetile/problem/wrapped_operands.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail {

struct Extents {
  Index m;
  Index n;
  Index k;
};

/// The part of a problem that no type changes. Its m and n are those of the results.
struct ProblemShape : Extents {
  Index batches = 1;  ///< Or groups.
  /// The caller's E was column-major. Messages turn m and n back.
  bool is_transposed = false;
  /// Each group has a matrix of its own, and fills only a part of it.
  bool is_padded = false;
  /// Only kernels that add up K in one and the same order may run it.
  bool is_batch_invariant = false;
};

/// Of one matrix of a batch, or of a group of the mean size. Padded ones count as half full.
constexpr Extents mean_extents(const ProblemShape& problem, Axis group_axis) {
  const auto mean = [&](Index extent, Axis axis) {
    return axis == group_axis ? ceil_div(extent, problem.is_padded ? 2 : problem.batches) : extent;
  };
  return {mean(problem.m, Axis::m), mean(problem.n, Axis::n), mean(problem.k, Axis::k)};
}

/// The matrices of the batch, or the most groups that can have results.
constexpr Index busy_batches(const ProblemShape& problem, Axis group_axis) {
  if (problem.is_padded || (group_axis != Axis::m && group_axis != Axis::n)) return problem.batches;
  return min(problem.batches, group_axis == Axis::m ? problem.m : problem.n);
}

/// Each group of rows or columns may begin and end inside a tile.
constexpr Index most_tiles(const ProblemShape& problem, Axis group_axis, const Shape& tile) {
  const Index rows = ceil_div(problem.m, tile.m);
  const Index columns = ceil_div(problem.n, tile.n);
  const Index batches = busy_batches(problem, group_axis);
  if (group_axis == Axis::m && !problem.is_padded) return (rows + 2 * batches) * columns;
  if (group_axis == Axis::n && !problem.is_padded) return rows * (columns + 2 * batches);
  return rows * columns * batches;
}

/// What the policy rules need to know of a problem's types.
struct ProblemTraits {
  OperandTraits a{};
  OperandTraits b{};
  ElementType output = ElementType::fp16;  ///< Of the widest.
  int full_d_bytes = 0;                    ///< Of one element of each full D, summed.
  int vector_ds = 0;
  int scalar_ds = 0;
  bool stores = true;  ///< False if the epilogue is the caller's own.
  OutputTraits outputs{};

  [[nodiscard]] constexpr bool gathers() const { return a.is_gathered || b.is_gathered; }
  [[nodiscard]] constexpr int branches() const { return a.branches * b.branches; }

  [[nodiscard]] constexpr ElementType sums() const { return sum_type(a, b); }

  /// A tile holds whole blocks of an output's scales.
  [[nodiscard]] constexpr int least_tile_n() const { return b.branches * max(outputs.block, 16); }

  /// The results of a tile of products.
  [[nodiscard]] constexpr Shape results_in(const Shape& tile) const {
    return {tile.m / a.branches, tile.n / b.branches, tile.k};
  }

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

/// `Es` is a Tuple of the outputs, which is empty if the epilogue is the caller's own.
template <class TileOrder, class OperandA, class OperandB, class Es, class... Ds>
struct Problem : ProblemShape {
  using Order = TileOrder;
  using A = OperandA;
  using B = OperandB;
  using Output = ElementOf<OutputList<Es>::widest_type()>;
  using Sum = ElementOf<sum_type(A::traits, B::traits)>;
  /// One `Each<D>` for each D tensor.
  template <template <class> class Each>
  using PerD = Tuple<Each<Ds>...>;

  static_assert(concepts::OperandSource<typename A::Source> &&
                concepts::OperandSource<typename B::Source>);

  static constexpr Axis group_axis = group_axis_of<Order>;
  static constexpr bool follows_plan = detail::follows_plan<Order>;
  static constexpr int branches = branches_of<A> * branches_of<B>;
  static constexpr int output_count = OutputList<Es>::count;
  static constexpr bool stores = output_count > 0;
  static constexpr bool has_col_major_d = (false || ... || (Ds::kind == DKind::col_major));
  static constexpr int d_count = sizeof...(Ds);
  static constexpr ProblemTraits traits{
      A::traits,
      B::traits,
      element_type_of<Output>,
      (0 + ... + (Ds::is_full ? bytes_of<typename Ds::Element> : 0)),
      (0 + ... + (Ds::is_vector ? 1 : 0)),
      (0 + ... + (Ds::kind == DKind::scalar ? 1 : 0)),
      stores,
      OutputList<Es>::traits(branches)};
  static constexpr bool has_plain_output = traits.outputs.is_plain;
  static constexpr bool has_sums = traits.outputs.has_sums();
  static constexpr bool has_index = is_indexed<A> || is_indexed<B> || OutputList<Es>::scatters;
  /// Whether a second kernel can add up a split. It does not work in the bands that sums need.
  static constexpr bool can_split = (follows_plan || group_axis != Axis::none) && !has_sums;

  Order order;
  A a;
  B b;
  Es outputs;
  Tuple<Ds...> ds;
};

template <class Problem, int I>
using DAt = std::remove_cvref_t<decltype(get<I>(std::declval<const Problem&>().ds))>;

template <class Problem, int I>
using OutputAt = std::remove_cvref_t<decltype(get<I>(std::declval<const Problem&>().outputs))>;

template <class Order, class A, class B, class Es, class... Ds>
constexpr Problem<Order, A, B, Es, Ds...> assemble(const ProblemShape& shape, const Order& order,
                                                   const A& a, const B& b, const Es& outputs,
                                                   const Tuple<Ds...>& ds) {
  return {shape, order, a, b, outputs, ds};
}

/// `problem` with other operands.
template <class Old, class A, class B>
constexpr auto with_operands(const Old& problem, const A& a, const B& b) {
  return assemble(problem, problem.order, a, b, problem.outputs, problem.ds);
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

/// Column-major if kernels compute the transposed product. They do not where any view is wrapped.
template <class A, class B, class E, class... Ds>
constexpr Layout orientation_of() {
  if constexpr (!has_wrapped<A, B, E, Ds...>) return ValuesOf<E>::layout;
  return Layout::row_major;
}

/// The batch that the first output stands for.
template <class E>
constexpr Index batch_count_of(const E& e) {
  return values_of(unwrapped(get<0>(all_outputs(e)))).batch.count;
}

template <int... Is, class... Es>
constexpr auto output_scales_of(const TupleItems<std::integer_sequence<int, Is...>, Es...>& es) {
  return (... + output_scale_of<Is>(get<Is>(es)));
}

/// `order` is already as the kernel sees it.
template <class Order, class A, class B, class E, class... Ds>
constexpr auto make_problem(Reads reads, const Order& order, const A& a, const B& b, const E& e,
                            const Ds&... ds) {
  using wavetile::transposed;
  if constexpr (orientation_of<A, B, E, Ds...>() == Layout::col_major) {
    auto problem =
        make_problem(reads, order, transposed(b), transposed(a), transposed(e), transposed(ds)...);
    problem.is_transposed = true;
    return problem;
  } else {
    const Index n = columns_of(b);
    const Index k = reads.product ? values_of(unwrapped(a)).columns : 0;
    const GroupSizes groups = sizes_of(order);
    const Index batches = group_axis_of<Order> == Axis::none ? batch_count_of(e) : groups.count;
    const auto es = all_outputs(e);
    return assemble({{rows_of(a), n, k}, batches, false, groups.is_padded}, order,
                    left_operand_of<operand_type<B>>(a), right_operand_of<operand_type<A>>(b),
                    unpack(es, [](const auto&... each) { return tuple_of(results_of(each)...); }),
                    (Tuple<>{} + ... + arguments_of(ds, n, reads.ds)) + factors_of(a, k > 0) +
                        factors_of(b, k > 0) + output_scales_of(es));
  }
}

}  // namespace wavetile::detail
