// Conversions of elements that are packed in 32-bit words, two at a time where that is faster.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/numeric/codes.hpp>
#include <wavetile/numeric/element.hpp>
#include <wavetile/numeric/instructions.hpp>

namespace wavetile::detail {

/// 2^exponent as an fp16, twice.
WAVETILE_HOST_DEVICE constexpr std::uint32_t halves_of_power(int exponent) {
  return (15 + exponent) * 0x04000400U;
}

/// Multiplies the two fp16 values in a word by those in another.
WAVETILE_HOST_DEVICE std::uint32_t multiply_halves(std::uint32_t halves, std::uint32_t factors) {
#if defined(__HIP_DEVICE_COMPILE__)
  using Pair = _Float16 __attribute__((ext_vector_type(2)));
  return bit_cast<std::uint32_t>(bit_cast<Pair>(halves) * bit_cast<Pair>(factors));
#elif defined(__CUDA_ARCH__)
  asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(halves) : "r"(factors));
  return halves;
#else
  const Array<float, 2> x = floats_of_halves(halves);
  const Array<float, 2> y = floats_of_halves(factors);
  return code_of(fp16(x[0] * y[0])) | code_of(fp16(x[1] * y[1])) << 16;
#endif
}

/// x y + z for the two fp16 values in each word. It must be exact.
WAVETILE_HOST_DEVICE std::uint32_t multiply_add_halves(std::uint32_t x, std::uint32_t y,
                                                       std::uint32_t z) {
#if defined(__HIP_DEVICE_COMPILE__)
  using Pair = _Float16 __attribute__((ext_vector_type(2)));
  return bit_cast<std::uint32_t>(
      __builtin_elementwise_fma(bit_cast<Pair>(x), bit_cast<Pair>(y), bit_cast<Pair>(z)));
#elif defined(__CUDA_ARCH__)
  asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(y), "r"(z));
  return x;
#else
  const auto half = [&](int i) {
    return code_of(fp16(floats_of_halves(x)[i] * floats_of_halves(y)[i] + floats_of_halves(z)[i]));
  };
  return half(0) | half(1) << 16;
#endif
}

/// The larger of two lower halves, and of two upper ones, as unsigned integers.
WAVETILE_HOST_DEVICE std::uint32_t max_of_halves(std::uint32_t x, std::uint32_t y) {
#if defined(__HIP_DEVICE_COMPILE__)
  using Pair = std::uint16_t __attribute__((ext_vector_type(2)));
  return bit_cast<std::uint32_t>(__builtin_elementwise_max(bit_cast<Pair>(x), bit_cast<Pair>(y)));
#elif defined(__CUDA_ARCH__)
  return __vmaxu2(x, y);
#else
  return max(x >> 16, y >> 16) << 16 | max(x & 0xffff, y & 0xffff);
#endif
}

/// Two codes of 8 bits or fewer, side by side, as the two fp16 of exactly their values.
template <class T>
WAVETILE_HOST_DEVICE std::uint32_t halves_of(std::uint32_t codes) {
  constexpr ElementType type = element_type_of<T>;
  constexpr int bits = bits_of<T>;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 890
  if constexpr (has_conversions<type>) return halves_by_instruction<type>(codes);
#endif
  const std::uint32_t spread = codes % (1U << bits) << (16 - bits) | codes >> bits << (32 - bits);
  if constexpr (is_integer(type)) {
    // From 1024 on, the last bit of an fp16 is 1.
    constexpr auto offset = static_cast<std::uint32_t>(-least_integer(type));
    constexpr std::uint32_t biased_zero = (0x6400 + offset) * 0x00010001;
    return multiply_add_halves(spread >> (16 - bits) ^ biased_zero, halves_of_power(0),
                               biased_zero | 0x80008000);
  } else if constexpr (type == ElementType::e5m2) {
    return spread;
  } else if constexpr (type == ElementType::e5m2_fnuz) {
    // Its largest exponent would be fp16's infinity.
    return code_of(fp16(from_code<T>(codes))) | code_of(fp16(from_code<T>(codes >> bits))) << 16;
  } else {
    // With the fractions lined up, subnormals included, only the bias is left to correct.
    constexpr std::uint32_t signs = 0x80008000;
    std::uint32_t magnitudes = spread & ~signs;
    if constexpr (type == ElementType::e4m3) {
      // All ones carry into a fifth exponent bit.
      magnitudes |= (magnitudes + 0x01000100) & signs;
    } else if constexpr (type == ElementType::e4m3_fnuz) {
      const std::uint32_t nans = spread & ~(magnitudes + 0x7f007f00) & signs;
      magnitudes |= nans | (nans - (nans >> 7));
    }
    constexpr int missing_exponent_bits = 6 - bits + format_of(type).fraction_bits;
    return multiply_halves((spread & signs) | magnitudes >> missing_exponent_bits,
                           halves_of_power(15 - format_of(type).bias));
  }
}

/// The values of two codes of 8 bits or fewer, side by side.
template <class T>
WAVETILE_HOST_DEVICE Array<float, 2> floats_of(std::uint32_t codes) {
  if constexpr (has_conversions<element_type_of<T>>) {
    return widen_by_instruction<element_type_of<T>>(codes);
  } else if constexpr (std::is_same_v<T, e5m2_fnuz> || is_integer(element_type_of<T>)) {
    return {static_cast<float>(from_code<T>(codes)),
            static_cast<float>(from_code<T>(codes >> bits_of<T>))};
  } else {
    return floats_of_halves(halves_of<T>(codes));
  }
}

/// Two codes as two fp16 or bf16. Only bf16 has the range to take in an MX scale. The result is
/// exact unless that scale takes it out of bf16's normal range.
template <class From, class To>
WAVETILE_HOST_DEVICE std::uint32_t widen_pair(std::uint32_t codes, [[maybe_unused]] float scale) {
  if constexpr (std::is_same_v<To, fp16>) {
    return halves_of<From>(codes);
  } else {
    const Array<float, 2> values = floats_of<From>(codes);
    return code_of(values[0] * scale) >> 16 | (code_of(values[1] * scale) & 0xffff0000);
  }
}

/// Whether one instruction converts a whole run of the type, and not just a pair.
template <class T>
inline constexpr bool converts_runs = bits_of<T> == 6 && has_conversions<element_type_of<T>>;

/// The value of element `i`. Neighbours share their conversion.
template <class T, class Words>
WAVETILE_HOST_DEVICE float element_of(const Words& words, int i) {
  constexpr int bits = bits_of<T>;
#if defined(__gfx950__)
  // Runs of fp6 are 8 or 16 long, and a vector of three words has the size of four.
  if constexpr (converts_runs<T>)
    return widen_fp6<element_type_of<T>, min(bytes_of<Words> / 4, 3)>(words)[i];
#endif
  if constexpr (bits > 8) {
    return static_cast<float>(from_code<T>(bits_at(words, i * bits, bits)));
  } else {
    return floats_of<T>(bits_at(words, i / 2 * 2 * bits, 2 * bits))[i % 2];
  }
}

/// Two values of a type of 16 bits or fewer, rounded as `T(float)` does, side by side.
template <class T>
WAVETILE_HOST_DEVICE std::uint32_t narrow_pair(float first, float second) {
#if defined(__HIP_DEVICE_COMPILE__) && defined(__gfx950__)
  if constexpr (std::is_same_v<T, bf16>) {
    using Pair = __bf16 __attribute__((ext_vector_type(2)));
    return bit_cast<std::uint32_t>(
        __builtin_convertvector(Registers<float, 2>{first, second}, Pair));
  }
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (bits_of<T> == 16) {
    std::uint32_t pair = 0;
    if constexpr (std::is_same_v<T, fp16>) {
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    } else {
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    }
    return pair;
  } else if constexpr (std::is_same_v<T, std::int8_t>) {
    std::uint32_t pair = 0;  // NOLINT(misc-const-correctness): the assembly sets it
    asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, 0;"
        : "=r"(pair)
        : "r"(__float2int_rn(second)), "r"(__float2int_rn(first)));
    return pair;
  }
#endif
  if constexpr (has_conversions<element_type_of<T>>) {
    return narrow_by_instruction<element_type_of<T>>(first, second);
  } else {
    return code_of(narrowed<T>(first)) | code_of(narrowed<T>(second)) << bits_of<T>;
  }
}

/// An even number of values, rounded and packed.
template <class T, class Value, int N>
WAVETILE_HOST_DEVICE auto pack(const Array<Value, N>& values) {
  constexpr int bits = bits_of<T>;
  constexpr int count = ceil_div(N * bits, 32);
  Array<std::uint32_t, count> words{};
#if defined(__gfx950__)
  if constexpr (converts_runs<T>) {
    const auto codes = narrow_to_fp6<element_type_of<T>>(values);
    WAVETILE_UNROLL
    for (int i = 0; i < count; ++i) words[i] = codes[i];
    return words;
  }
#endif
  WAVETILE_UNROLL
  for (int i = 0; i < N; i += bits >= 32 ? 1 : 2) {
    if constexpr (bits == 64) {
      words[2 * i] = static_cast<std::uint32_t>(code_of(values[i]));
      words[2 * i + 1] = static_cast<std::uint32_t>(code_of(values[i]) >> 32);
    } else if constexpr (bits == 32) {
      words[i] = code_of(narrowed<T>(values[i]));
    } else {
      add_bits(words, i * bits, 2 * bits, narrow_pair<T>(values[i], values[i + 1]));
    }
  }
  return words;
}

}  // namespace wavetile::detail
