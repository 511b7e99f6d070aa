// Replaces gfx9's primitives, and its global loads and stores, with accesses that the engine
// checks.
#pragma once

#define WAVETILE_GFX9_PRIMITIVES

#include <cstdint>
#include <wavetile/sim/builtins.hpp>
#include <wavetile/sim/engine.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail {

template <class V>
V global_load(const void* address) {
  V value;
  sim::detail::global_read(&value, address, sizeof(V));
  return value;
}

template <class V>
void global_store(void* address, V value) {
  sim::detail::global_write(address, &value, sizeof(V));
}

}  // namespace wavetile::detail

namespace wavetile::detail::gfx9 {

template <class T, int N>
using Vec = Array<T, N>;

// Kernels only pass these on, so their bits will do.
enum class Half : std::uint16_t {};
enum class BFloat : std::uint16_t {};

template <int Bytes>
unsigned char* lds_allocate() {
  return sim::detail::lds_allocate(Bytes);
}

template <class V>
V lds_load(const unsigned char* address) {
  V value;
  sim::detail::lds_read(&value, address, sizeof(V));
  return value;
}

template <class V>
void lds_store(unsigned char* address, V value) {
  sim::detail::lds_write(address, &value, sizeof(V));
}

template <class T>
T* as_lds(const unsigned char* address) {
  return reinterpret_cast<T*>(const_cast<unsigned char*>(address));
}

template <int Width, int FormatA, int FormatB, class Sums>
Sums mfma_unscaled_f8f6f4(Vec<int, 8> a, Vec<int, 8> b, Sums c) {
  constexpr int one = 127;
  if constexpr (Width == 16) {
    return __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(a, b, c, FormatA, FormatB, 0, one, 0,
                                                            one);
  } else {
    return __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4(a, b, c, FormatA, FormatB, 0, one, 0,
                                                           one);
  }
}

template <int N, class Descriptor>
void buffer_load_to_lds(const Descriptor& buffer, unsigned char* first, int offset) {
  __builtin_amdgcn_raw_ptr_buffer_load_lds(buffer, first, 4 * N, offset, 0, 0, 0);
}

template <class V>
void keep_in_agprs(V& /*value*/) {}

template <class Word>
void compute_by_now(Word /*value*/) {}

inline int opaque(int constant) { return constant; }
inline int in_vgpr(int constant) { return constant; }

template <class Word>
Word afresh(Word value) {
  return value;
}

inline std::uint32_t select_bits(std::uint32_t mask, std::uint32_t set, std::uint32_t clear) {
  return (mask & set) | (~mask & clear);
}

inline Array<float, 2> multiply_add(Array<float, 2> x, Array<float, 2> y, Array<float, 2> z) {
  return {std::fma(x[0], y[0], z[0]), std::fma(x[1], y[1], z[1])};
}

inline std::uint32_t halves_twice(float value) { return fp16(value).bits() * 0x00010001U; }

inline std::uint32_t copied(std::uint32_t value) { return value; }

inline unsigned lane_id_afresh() { return threadIdx.x % 64; }

inline void bare_barrier() { __builtin_amdgcn_s_barrier(); }

template <int N>
Vec<std::uint32_t, N> load_or_zeros(const void* address) {
  using Words = Vec<std::uint32_t, N>;
  return address != nullptr ? global_load<Words>(address) : Words{};
}

}  // namespace wavetile::detail::gfx9
