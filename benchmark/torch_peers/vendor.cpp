// The peers of activations.cpp and sums.cpp, with the same tensors. The fourth extent picks
// cuBLASLt's algorithm.
#include "../harness/vendor.hpp"

#include <map>
#include <tuple>

#include "../ceilings.hpp"
#include "call.hpp"

namespace wavetile::bench {
namespace {

using Run = detail::convert::Strided<bf16>;

/// The transposed product, since the vendor's E is column-major.
template <class T = bf16, class E = T>
Arguments arguments_of(const Call& call, Index n, int result) {
  const Index m = call.extents[0];
  const Index k = call.extents[2];
  const detail::InputType input{detail::element_type_of<T>};
  return {{{input, input, detail::element_type_of<E>}, {.e = Layout::col_major}},
          {detail::any_view(call.matrix<T>(1, n, k))},
          {detail::any_view(call.weights<T>(0, k, m))},
          detail::any_view(call.weights<E>(result, n, m))};
}

Status run_vendor(const Call& call, const Arguments& set) {
  static std::map<std::tuple<Index, Index, Index, bool, ElementType>, std::unique_ptr<VendorGemm>>
      known;
  auto& gemm =
      known[{set.e.rows, set.e.columns, call.extents[2], set.signature.is_fused(), set.e.type}];
  if (gemm == nullptr) gemm = find_vendor_gemm(set);
  const auto algorithm = static_cast<int>(call.extents[3]);
  if (gemm != nullptr && algorithm < gemm->algorithms())
    return gemm->run(set, algorithm, call.stream);
  return {StatusCode::invalid_option, "no such algorithm"};
}

constexpr int gating_threads = 256;

__global__ void gate_halves(const bf16* both, bf16* y, unsigned runs_per_row, unsigned runs) {
  namespace convert = detail::convert;
  const unsigned run = blockIdx.x * gating_threads + threadIdx.x;
  detail::runtime::let_next_kernel_start();
  detail::runtime::wait_for_earlier_kernels();
  if (run >= runs) return;
  const bf16* first = both + (Index{run} + run / runs_per_row * runs_per_row) * convert::run_length;
  using Source = convert::Strided<const bf16>;
  const auto gate = Source::load_run<detail::DeviceMemory>(first);
  const auto up =
      Source::load_run<detail::DeviceMemory>(first + Index{runs_per_row} * convert::run_length);
  convert::FloatVector values;
  WAVETILE_UNROLL
  for (int i = 0; i < convert::run_length; ++i)
    values[i] = Silu{}(detail::element_of<bf16>(gate, i)) * detail::element_of<bf16>(up, i);
  Run::store_run<detail::DeviceMemory>(y + Index{run} * convert::run_length,
                                       detail::pack<bf16>(values));
}

}  // namespace

/// From the product of 2n columns, which is the fourth tensor.
extern "C" const char* vendor_gating(const Call& call) {
  const auto runs_per_row = static_cast<unsigned>(call.extents[1] / detail::convert::run_length);
  const auto runs = static_cast<unsigned>(call.extents[0] * runs_per_row);
  return answer(detail::runtime::status_of(
      detail::runtime::launch_early(&gate_halves, detail::ceil_div(runs, gating_threads),
                                    gating_threads, call.stream,
                                    static_cast<const bf16*>(call.tensors[3]),
                                    static_cast<bf16*>(call.tensors[2]), runs_per_row, runs),
      "gate"));
}

extern "C" const char* vendor_swiglu(const Call& call) {
  const Status status = run_vendor(call, arguments_of(call, 2 * call.extents[1], 3));
  return status.ok() ? vendor_gating(call) : answer(status);
}

extern "C" const char* vendor_gelu_keeping_input(const Call& call) {
  Arguments set = arguments_of(call, call.extents[1], 2);
  set.signature.functor = detail::Functor::fast_gelu;
  set.signature.ds.add(detail::DKind::per_row);
  set.ds[0].data = call.tensors[3];
  set.ds[kept_input].data = call.tensors[4];
  return answer(run_vendor(call, set));
}

extern "C" const char* vendor_bf16(const Call& call) {
  return answer(run_vendor(call, arguments_of(call, call.extents[1], 2)));
}

extern "C" const char* vendor_int8(const Call& call) {
  return answer(
      run_vendor(call, arguments_of<std::int8_t, std::int32_t>(call, call.extents[1], 2)));
}

extern "C" const char* vendor_fp64(const Call& call) {
  return answer(run_vendor(call, arguments_of<double>(call, call.extents[1], 2)));
}

/// To the first tensor from the second, of so many bytes.
extern "C" const char* copy_memory(const Call& call) {
  return answer(copy_bytes(call.tensors[0], call.tensors[1], call.extents[0], call.stream));
}

}  // namespace wavetile::bench
