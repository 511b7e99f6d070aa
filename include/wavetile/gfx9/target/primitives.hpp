// What gfx9 kernels need that has no builtin: vector types, and plain LDS accesses.
// A stand-in for <hip/hip_runtime.h> may supply all of these itself, and then defines the guard.
#pragma once

#include <hip/hip_runtime.h>

#ifndef WAVETILE_GFX9_PRIMITIVES

#include <cstdint>
#include <wavetile/utility.hpp>

namespace wavetile::detail::gfx9 {

template <class T, int N>
using Vec = T __attribute__((ext_vector_type(N)));

using Half = _Float16;
using BFloat = __bf16;

/// The workgroup's LDS. A kernel asks once, for all that it needs.
template <int Bytes>
WAVETILE_DEVICE unsigned char* lds_allocate() {
  __shared__ __attribute__((aligned(16))) unsigned char block[Bytes];
  return block;
}

template <class V>
WAVETILE_DEVICE V lds_load(const unsigned char* address) {
  using Aliasing __attribute__((may_alias)) = V;
  return *reinterpret_cast<const Aliasing*>(address);
}

template <class V>
WAVETILE_DEVICE void lds_store(unsigned char* address, V value) {
  using Aliasing __attribute__((may_alias)) = V;
  *reinterpret_cast<Aliasing*>(address) = value;
}

template <class T>
using LdsPointer = __attribute__((address_space(3))) T*;

template <class T>
WAVETILE_DEVICE LdsPointer<T> as_lds(const unsigned char* address) {
  return (LdsPointer<T>)address;  // No other kind of cast may change the address space.
}

#if defined(__gfx950__)
/// The instruction without scales has no builtin: clang takes two literal zeros to mean it.
template <int Width, int FormatA, int FormatB, class Sums>
WAVETILE_DEVICE Sums mfma_unscaled_f8f6f4(Vec<int, 8> a, Vec<int, 8> b, Sums c) {
  if constexpr (Width == 16) {
    return __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(a, b, c, FormatA, FormatB, 0, 0, 0, 0);
  } else {
    return __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4(a, b, c, FormatA, FormatB, 0, 0, 0, 0);
  }
}

#if __has_builtin(__builtin_amdgcn_raw_ptr_buffer_load_lds)
template <int N>
WAVETILE_DEVICE void buffer_load_to_lds(const __amdgpu_buffer_rsrc_t& buffer, unsigned char* first,
                                        int offset) {
  auto* const to = as_lds<void>(first);
  // The builtin takes only a literal size.
  if constexpr (N == 3) __builtin_amdgcn_raw_ptr_buffer_load_lds(buffer, to, 12, offset, 0, 0, 0);
  if constexpr (N == 4) __builtin_amdgcn_raw_ptr_buffer_load_lds(buffer, to, 16, offset, 0, 0, 0);
}
#else
/// Clang 20 has LLVM's intrinsic, but no builtin for it.
__device__ void load_lds_intrinsic(__amdgpu_buffer_rsrc_t, LdsPointer<void>, int, int, int, int,
                                   int) asm("llvm.amdgcn.raw.ptr.buffer.load.lds");

template <int N>
WAVETILE_DEVICE void buffer_load_to_lds(const __amdgpu_buffer_rsrc_t& buffer, unsigned char* first,
                                        int offset) {
  load_lds_intrinsic(buffer, as_lds<void>(first), 4 * N, offset, 0, 0, 0);
}
#endif
#endif

/// Asks for `value` to be in accumulation registers here. Emits no instruction of its own.
template <class V>
WAVETILE_DEVICE void keep_in_agprs([[maybe_unused]] V& value) {
#if defined(__HIP_DEVICE_COMPILE__)
  asm volatile("" : "+a"(value));
#endif
}

/// Keeps the compiler from putting off the computation of `value`. Emits no instruction.
template <class Word>
WAVETILE_DEVICE void compute_by_now([[maybe_unused]] Word value) {
#if defined(__HIP_DEVICE_COMPILE__)
  asm volatile("" ::"v"(value));
#endif
}

/// A constant that the compiler cannot fold into others.
WAVETILE_DEVICE int opaque(int constant) {
#if defined(__HIP_DEVICE_COMPILE__) && defined(__OPTIMIZE__)
  asm("" : "+s"(constant));
#endif
  return constant;
}

/// A constant that every lane holds for itself.
WAVETILE_DEVICE int in_vgpr(int constant) {
#if defined(__HIP_DEVICE_COMPILE__)
  asm("" : "+v"(constant));
#endif
  return constant;
}

/// The bits of `set` where `mask` has ones, and those of `clear` elsewhere. Given constants, clang
/// would take two instructions.
WAVETILE_DEVICE std::uint32_t select_bits(std::uint32_t mask, std::uint32_t set,
                                          std::uint32_t clear) {
  const auto hidden = static_cast<std::uint32_t>(opaque(static_cast<int>(set)));
  return (mask & hidden) | (~mask & static_cast<std::uint32_t>(in_vgpr(static_cast<int>(clear))));
}

/// x y + z for two floats, in one instruction where the target has it.
WAVETILE_DEVICE Array<float, 2> multiply_add(Array<float, 2> x, Array<float, 2> y,
                                             Array<float, 2> z) {
  using Pair = Vec<float, 2>;
  const Pair sums = __builtin_elementwise_fma(Pair{x[0], x[1]}, Pair{y[0], y[1]}, Pair{z[0], z[1]});
  return {sums[0], sums[1]};
}

/// `value` as two fp16.
WAVETILE_DEVICE std::uint32_t halves_twice(float value) {
  const auto half = static_cast<Half>(value);
  return __builtin_bit_cast(std::uint32_t, (Vec<Half, 2>{half, half}));
}

/// What follows from the result is computed here at the earliest, and so not before a loop either.
template <class Word>
WAVETILE_DEVICE Word afresh(Word value) {
#if defined(__HIP_DEVICE_COMPILE__)
  asm volatile("" : "+v"(value));
#endif
  return value;
}

/// In another register, here and now.
WAVETILE_DEVICE std::uint32_t copied(std::uint32_t value) {
#if defined(__HIP_DEVICE_COMPILE__)
  asm volatile("v_mov_b32 %0, %1" : "=v"(value) : "v"(value));
#endif
  return value;
}

/// As `afresh`, for the lane's number, which the hardware counts.
WAVETILE_DEVICE unsigned lane_id_afresh() {
  return __builtin_amdgcn_mbcnt_hi(~0U, __builtin_amdgcn_mbcnt_lo(~0U, afresh(0U)));
}

/// `s_barrier` alone. Before gfx90a, clang makes the builtin wait for global loads too, in case one
/// traps, and no step could then stay in flight. Composable Kernel and MLIR avoid it in this way.
WAVETILE_DEVICE void bare_barrier() {
#if defined(__gfx906__) || defined(__gfx908__)
  asm volatile("s_barrier" ::: "memory");
#else
  __builtin_amdgcn_s_barrier();
#endif
}

/// `N` words from global memory, or zeros for a null address. It needs no branch.
template <int N>
WAVETILE_DEVICE Vec<std::uint32_t, N> load_or_zeros(const void* address) {
  using Words __attribute__((may_alias)) = Vec<std::uint32_t, N>;
  // A flat load would count as one of LDS too, and every barrier would wait for it.
  using GlobalPointer = const __attribute__((address_space(1))) Words*;
  __device__ static const Words zeros{};
  return *(GlobalPointer)(address != nullptr ? address : &zeros);
}

}  // namespace wavetile::detail::gfx9

#endif
