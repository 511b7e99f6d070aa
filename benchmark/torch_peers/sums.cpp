// Wavetile's side of weights.py, for sums that are no floats. Each takes x, the weights and y.
#include "call.hpp"

namespace wavetile::bench {
namespace {

template <class T, class E>
const char* multiply(const Call& call) {
  const auto [m, n, k, unused, spare] = call.extents;
  return answer(gemm(call.matrix<T>(0, m, k), call.weights<T>(1, k, n), call.matrix<E>(2, m, n),
                     call.options()));
}

}  // namespace

extern "C" const char* int8(const Call& call) { return multiply<std::int8_t, std::int32_t>(call); }
extern "C" const char* fp64(const Call& call) { return multiply<double, double>(call); }

}  // namespace wavetile::bench
