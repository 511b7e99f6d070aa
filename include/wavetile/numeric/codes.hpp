// Elements as a little-endian stream of bits, which is how memory and registers hold them.
#pragma once

#include <cstdint>
#include <wavetile/numeric/element.hpp>

namespace wavetile::detail {

/// `count` bits of `words`, from bit `first` on. They may straddle two words.
template <class Words>
WAVETILE_HOST_DEVICE std::uint32_t bits_at(const Words& words, int first, int count) {
  const int shift = first % 32;
  std::uint32_t bits = words[first / 32] >> shift;
  if (shift + count > 32) bits |= words[first / 32 + 1] << (32 - shift);
  return count == 32 ? bits : bits % (1U << count);
}

/// The reverse, into words that start as zeros.
template <class Words>
WAVETILE_HOST_DEVICE void add_bits(Words& words, int first, int count, std::uint32_t bits) {
  const int shift = first % 32;
  words[first / 32] |= bits << shift;
  if (shift + count > 32) words[first / 32 + 1] |= bits >> (32 - shift);
}

/// Memory that needs no special instruction. nvcc turns memcpy into single bytes, and splits wide
/// stores into words.
struct PlainMemory {
  template <class V>
  WAVETILE_HOST_DEVICE static V load(const void* address) {
#ifdef __CUDA_ARCH__
    return *static_cast<const V*>(address);
#else
    V value;
    __builtin_memcpy(&value, address, sizeof(V));
    return value;
#endif
  }

  template <class V>
  WAVETILE_HOST_DEVICE static void store(void* address, V value) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(V) % 8 == 0) {
      const auto words = bit_cast<Array<std::uint32_t, sizeof(V) / 4>>(value);
      if constexpr (sizeof(V) == 8) {
        asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"(address), "r"(words[0]),
                     "r"(words[1]));
      }
      WAVETILE_UNROLL
      for (int i = 0; i + 4 <= bytes_of<V> / 4; i += 4) {
        asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(
                         static_cast<std::uint32_t*>(address) + i),
                     "r"(words[i]), "r"(words[i + 1]), "r"(words[i + 2]), "r"(words[i + 3]));
      }
    } else {
      *static_cast<V*>(address) = value;
    }
#else
    __builtin_memcpy(address, &value, sizeof(V));
#endif
  }
};

/// The address of the byte in which element `index` starts.
template <class T>
WAVETILE_HOST_DEVICE T* element_address(T* data, Index index) {
  // fp6 and fp4 objects are one byte each.
  return data + (bits_of<T> < 8 ? index * bits_of<T> >> 3 : index);
}

/// Element `index` of an array that may be packed. Only the bytes that hold it are read.
template <class Memory = PlainMemory, class T>
WAVETILE_HOST_DEVICE T load_element(const T* data, Index index) {
  const T* address = element_address(data, index);
  auto code = CodeOf<T>{Memory::template load<BitsOf<T>>(address)};
  if constexpr (bits_of<T> < 8) {
    const auto shift = static_cast<int>(index * bits_of<T> & 7);
    if constexpr (bits_of<T> == 6) {
      code |= Memory::template load<std::uint8_t>(address + (shift > 2 ? 1 : 0)) << 8;
    }
    code >>= shift;
  }
  return from_code<T>(code);
}

/// Keeps the other bits of a shared byte, so its elements must all be stored by one thread.
template <class Memory = PlainMemory, class T>
WAVETILE_HOST_DEVICE void store_element(T* data, Index index, T value) {
  T* const first = element_address(data, index);
  if constexpr (bits_of<T> < 8) {
    const auto shift = static_cast<int>(index * bits_of<T> & 7);
    auto* address = reinterpret_cast<std::uint8_t*>(first);
    std::uint32_t code = code_of(value) << shift;
    for (std::uint32_t mask = ((1U << bits_of<T>)-1) << shift; mask != 0; mask >>= 8, code >>= 8) {
      const std::uint32_t kept = Memory::template load<std::uint8_t>(address) & ~mask;
      Memory::store(address++, static_cast<std::uint8_t>(kept | code));
    }
  } else {
    Memory::store(first, bit_cast<BitsOf<T>>(value));
  }
}

}  // namespace wavetile::detail
