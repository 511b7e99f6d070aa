// The built-in epilogues that take fragments as they come, and load each D for themselves.
#pragma once

#include <wavetile/epilogue/epilogue.hpp>
#include <wavetile/epilogue/tail.hpp>
#include <wavetile/runtime/memory.hpp>

namespace wavetile::detail {

template <class Op, class D>
WAVETILE_DEVICE float load_d(const D& d, Index batch, Index row, Index column) {
  if (d.data == nullptr) return D::template absent<Op>;
  return static_cast<float>(load_element<DeviceMemory>(d.at(batch, row, column), 0));
}

/// `store`, element by element. Each back end has faster ways for whole tiles.
template <class Problem, class Op>
struct ElementStore {
  const Problem& problem;
  const Op& op;

  template <int Count>
  WAVETILE_DEVICE void write(const RowFragment<Count>& fragment) const {
    // All loads come before the first store. The compiler could not arrange that, as E may be a D.
    Array<Array<float, Problem::d_count>, Count> ds{};
    static_for<Problem::d_count>([&](auto d) WAVETILE_INLINE_LAMBDA {
      WAVETILE_UNROLL
      for (int i = 0; i < Count; ++i) {
        ds[i][d.value] = load_d<Op>(get<decltype(d)::value>(problem.ds), fragment.batch,
                                    fragment.row, fragment.safe_column(i));
      }
    });
    Tail<Problem, Op> tail(op);
    const Index first = fragment.batch * problem.e.batch_stride + fragment.row * problem.e.ld;
    WAVETILE_UNROLL
    for (int i = 0; i < Count; ++i) {
      if (fragment.offsets[i] >= fragment.end) continue;
      store_element<DeviceMemory>(
          problem.e.data, first + fragment.corner + fragment.offsets[i],
          static_cast<typename Problem::Output>(tail(fragment.sums[i], ds[i], true)));
    }
    if (Problem::has_output_scaling && problem.e.amax != nullptr) {
      DeviceMemory::raise(problem.e.amax, tail.amax());
    }
  }
};

/// Applies the scales of A and B that do not change along K, and passes the sums on.
template <class Own, class... Factors>
struct ScaledEpilogue {
  Tuple<Factors...> factors;
  Own own;

  template <int Count>
  WAVETILE_DEVICE void write(RowFragment<Count> fragment) const {
    WAVETILE_UNROLL
    for (int i = 0; i < Count; ++i)
      fragment.sums[i] = scaled(fragment, i, Indices<sizeof...(Factors)>{});
    own.write(fragment);
  }

 private:
  template <int Count, int... Is>
  [[nodiscard]] WAVETILE_DEVICE float scaled(const RowFragment<Count>& fragment, int i,
                                             std::integer_sequence<int, Is...> /*factors*/) const {
    return scaled_product(fragment.sums[i], load_d<Own>(get<Is>(factors), fragment.batch,
                                                        fragment.row, fragment.safe_column(i))...);
  }
};

template <class Own, class... Factors>
auto with_factors(const Own& own, [[maybe_unused]] const Tuple<Factors...>& factors) {
  if constexpr (sizeof...(Factors) == 0) {
    return own;
  } else {
    return ScaledEpilogue<Own, Factors...>{factors, own};
  }
}

}  // namespace wavetile::detail
