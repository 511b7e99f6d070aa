// A problem as kernels see it. E is always row-major here: a column-major E is computed as the
// transposed product, which halves the number of epilogues.
#pragma once

#include <cstdint>
#include <wavetile/core/fusion.hpp>
#include <wavetile/core/policy.hpp>
#include <wavetile/core/utility.hpp>
#include <wavetile/core/views.hpp>

namespace wavetile::detail {

/// Which index of A or B is contiguous in memory.
enum class Major : std::uint8_t { k, mn };

/// A, or the transpose of B: both have "rows" along m or n, and depth along k.
template <class T, Major M>
struct Operand {
  using Element = T;
  static constexpr Major major = M;

  const T* data;
  Index ld;
};

enum class DKind : std::uint8_t { row_major, col_major, per_row, per_column, scalar };

/// A null `data` means that the tensor is absent, or that the functor does not read it.
template <class T, DKind K>
struct DTensor {
  using Element = T;
  static constexpr DKind kind = K;
  static constexpr bool is_full = K == DKind::row_major || K == DKind::col_major;

  const T* data;
  Index ld;

  [[nodiscard]] WAVETILE_HOST_DEVICE const T* at(Index row, Index column) const {
    if constexpr (K == DKind::row_major) return data + row * ld + column;
    if constexpr (K == DKind::col_major) return data + column * ld + row;
    if constexpr (K == DKind::per_row) return data + row;
    if constexpr (K == DKind::per_column) return data + column;
    return data;
  }
};

/// What the policy rules need to know of a problem's types.
struct ProblemTraits {
  ElementType input = ElementType::fp16;
  ElementType output = ElementType::fp16;
  int full_d_bytes = 0;  ///< Of one element of each full D, summed.
  int broadcast_ds = 0;
};

template <class OperandA, class OperandB, class ElementE, class... Ds>
struct Problem {
  using A = OperandA;
  using B = OperandB;
  using Input = typename A::Element;
  using Output = ElementE;
  /// One `Each<D>` for each D tensor.
  template <template <class> class Each>
  using PerD = Tuple<Each<Ds>...>;

  static constexpr int d_count = sizeof...(Ds);
  static constexpr ProblemTraits traits{
      element_type_of<Input>, element_type_of<Output>,
      (0 + ... + (Ds::is_full ? bytes_of<typename Ds::Element> : 0)),
      (0 + ... + (Ds::is_full ? 0 : 1))};

  Index m, n, k;
  A a;
  B b;
  Output* e;
  Index lde;
  Tuple<Ds...> ds;
  /// The caller's E was column-major. Messages turn m and n back.
  bool is_transposed;
};

template <class T, Layout L>
constexpr auto operand_of(const MatrixView<T, L>& rows_by_k) {
  constexpr Major major = L == Layout::row_major ? Major::k : Major::mn;
  return Operand<std::remove_const_t<T>, major>{rows_by_k.data, rows_by_k.ld};
}

template <class T, Layout L>
constexpr auto d_tensor_of(const MatrixView<T, L>& view, bool is_read) {
  constexpr DKind kind = L == Layout::row_major ? DKind::row_major : DKind::col_major;
  return DTensor<std::remove_const_t<T>, kind>{is_read ? view.data : nullptr, view.ld};
}

template <class T, Broadcast B>
constexpr auto d_tensor_of(const BroadcastView<T, B>& view, bool is_read) {
  constexpr DKind kind = B == Broadcast::per_row      ? DKind::per_row
                         : B == Broadcast::per_column ? DKind::per_column
                                                      : DKind::scalar;
  return DTensor<T, kind>{is_read ? view.data : nullptr, 0};
}

/// Which inputs the functor looks at.
struct Reads {
  bool product = true;
  bool ds = true;
};

template <class A, class B, class E, class... Ds>
constexpr auto make_problem(Reads reads, const A& a, const B& b, const E& e, const Ds&... ds) {
  using wavetile::transposed;
  if constexpr (E::layout == Layout::col_major) {
    auto problem =
        make_problem(reads, transposed(b), transposed(a), transposed(e), transposed(ds)...);
    problem.is_transposed = true;
    return problem;
  } else {
    using Result = Problem<decltype(operand_of(a)), decltype(operand_of(transposed(b))),
                           typename E::Element, decltype(d_tensor_of(ds, true))...>;
    return Result{.m = e.rows,
                  .n = e.columns,
                  .k = reads.product ? a.columns : 0,
                  .a = operand_of(a),
                  .b = operand_of(transposed(b)),
                  .e = e.data,
                  .lde = e.ld,
                  .ds = tuple_of(d_tensor_of(ds, reads.ds)...),
                  .is_transposed = false};
  }
}

}  // namespace wavetile::detail
