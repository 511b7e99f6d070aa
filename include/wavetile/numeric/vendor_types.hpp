// HIP's and CUDA's own element types, and ours with the same bits. Their headers are slow to
// compile, so the types are only declared.
#pragma once

#include <wavetile/numeric/element.hpp>

struct __half;
struct __hip_bfloat16;
struct __hip_fp8_e4m3;
struct __hip_fp8_e5m2;
struct __hip_fp8_e4m3_fnuz;
struct __hip_fp8_e5m2_fnuz;
struct __hip_fp8_e8m0;

// HIP must not see CUDA's names, which PyTorch's hipify turns into those above.
#if defined(__HIP__)
struct hip_bfloat16;
#else
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
struct __nv_fp8_e8m0;
#endif

namespace wavetile::detail {

template <class T>
struct Equivalent {
  using Type = T;
};

// clang-format off
template <> struct Equivalent<__half> : Equivalent<fp16> {};
template <> struct Equivalent<__hip_bfloat16> : Equivalent<bf16> {};
template <> struct Equivalent<__hip_fp8_e4m3> : Equivalent<e4m3> {};
template <> struct Equivalent<__hip_fp8_e5m2> : Equivalent<e5m2> {};
template <> struct Equivalent<__hip_fp8_e4m3_fnuz> : Equivalent<e4m3_fnuz> {};
template <> struct Equivalent<__hip_fp8_e5m2_fnuz> : Equivalent<e5m2_fnuz> {};
template <> struct Equivalent<__hip_fp8_e8m0> : Equivalent<e8m0> {};
#if defined(__HIP__)
template <> struct Equivalent<hip_bfloat16> : Equivalent<bf16> {};
template <> struct Equivalent<_Float16> : Equivalent<fp16> {};
template <> struct Equivalent<__bf16> : Equivalent<bf16> {};
#else
template <> struct Equivalent<__nv_bfloat16> : Equivalent<bf16> {};
template <> struct Equivalent<__nv_fp8_e4m3> : Equivalent<e4m3> {};
template <> struct Equivalent<__nv_fp8_e5m2> : Equivalent<e5m2> {};
template <> struct Equivalent<__nv_fp8_e8m0> : Equivalent<e8m0> {};
#endif
// clang-format on

}  // namespace wavetile::detail
