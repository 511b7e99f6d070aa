// Which compiler pass this is, and the few annotations that differ between compilers.
#pragma once

#include <wavetile/version.hpp>

// A missing file ends the compilation. After #error, every use of the library would be one too.
#if __cplusplus < 202002L
#include "Wavetile needs C++20: compile with -std=c++20"
#endif

#if defined(__CUDACC__) && !defined(__HIP__)
#define WAVETILE_CUDA 1
#else
#define WAVETILE_CUDA 0
#endif

// nvcc warns of every assignment to a [[nodiscard]] type, so there only functions carry the mark.
#if WAVETILE_CUDA
#define WAVETILE_NODISCARD_TYPE
#else
#define WAVETILE_NODISCARD_TYPE [[nodiscard]]
#endif

#if defined(__HIP_DEVICE_COMPILE__) || WAVETILE_CUDA
#define WAVETILE_HOST_DEVICE \
  __attribute__((host)) __attribute__((device)) __attribute__((always_inline)) inline
#define WAVETILE_DEVICE __attribute__((device)) __attribute__((always_inline)) inline
#elif defined(__HIP__)
// The host gains nothing from forced inlining, and would optimise each copy.
#define WAVETILE_HOST_DEVICE __attribute__((host)) __attribute__((device)) inline
#define WAVETILE_DEVICE __attribute__((device)) inline
#else
#define WAVETILE_HOST_DEVICE inline
#define WAVETILE_DEVICE inline
#endif

// For a function that a gfx9 kernel repeats hundreds of times. Forced inlining would copy it first,
// and then optimise each copy. It is small enough that clang inlines it anyway.
#if defined(__HIP__)
#define WAVETILE_REPEATED __attribute__((device)) inline
#else
#define WAVETILE_REPEATED inline
#endif

// COLD is for host code that runs once, or only when a call fails, and is not worth the time to
// optimise. COMPACT is for the checks and plans of every call, which inlining would only multiply.
#if defined(__clang__)
#define WAVETILE_COLD __attribute__((cold, noinline, optnone))
#define WAVETILE_COMPACT __attribute__((minsize, noinline))
#else
#define WAVETILE_COLD __attribute__((cold, noinline))
#define WAVETILE_COMPACT
#endif

// Arrays live in registers only when every index is a constant, so kernels unroll by decree.
// A CPU has no such need, and compiles much faster without it.
#if defined(__HIP_DEVICE_COMPILE__)
#define WAVETILE_UNROLL _Pragma("unroll")
// The vectoriser would unroll too, and lose track of the pointers' address space.
#define WAVETILE_NO_UNROLL _Pragma("clang loop unroll(disable) vectorize(disable)")
#elif defined(__CUDA_ARCH__)
#define WAVETILE_UNROLL _Pragma("unroll")
#define WAVETILE_NO_UNROLL _Pragma("unroll 1")
#else
#define WAVETILE_UNROLL
#define WAVETILE_NO_UNROLL
#endif

#if defined(__HIP_DEVICE_COMPILE__)
#define WAVETILE_INLINE_LAMBDA __attribute__((always_inline))
#else
#define WAVETILE_INLINE_LAMBDA
#endif
