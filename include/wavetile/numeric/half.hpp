// The 16-bit element types. Each means the same on the host and on every target.
#pragma once

#include <cstdint>
#include <wavetile/numeric/bits.hpp>
#include <wavetile/utility.hpp>

namespace wavetile {
namespace detail {

struct Binary16Format {
  // The exponent biases differ by 127 - 15.
  static constexpr std::uint32_t rebias = 112U << 23;

  WAVETILE_HOST_DEVICE static std::uint16_t encode(float value) {
#if defined(__HIP_DEVICE_COMPILE__)
    return bit_cast<std::uint16_t>(static_cast<_Float16>(value));
#elif defined(__CUDA_ARCH__)
    std::uint16_t code = 0;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(value));
    return code;
#else
    const auto bits = bit_cast<std::uint32_t>(value);
    return static_cast<std::uint16_t>(((bits >> 16) & 0x8000) |
                                      encode_magnitude(bits & 0x7fffffff));
#endif
  }

  WAVETILE_HOST_DEVICE static float decode(std::uint16_t code) {
#if defined(__HIP_DEVICE_COMPILE__)
    return static_cast<float>(bit_cast<_Float16>(code));
#elif defined(__CUDA_ARCH__)
    float value = 0;  // NOLINT(misc-const-correctness): the assembly writes it
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(code));
    return value;
#else
    return bit_cast<float>(((code & 0x8000U) << 16) | decode_magnitude(code & 0x7fffU));
#endif
  }

 private:
  static constexpr std::uint32_t encode_magnitude(std::uint32_t bits) {
    if (bits > float_infinity_bits) return 0x7e00;
    if (bits >= bit_cast<std::uint32_t>(65520.0F)) return 0x7c00;
    if (bits >= bit_cast<std::uint32_t>(0x1p-14F)) return shift_to_nearest_even(bits - rebias, 13);
    if (bits < bit_cast<std::uint32_t>(0x1p-25F)) return 0;
    const std::uint32_t significand = (bits & 0x7fffff) | 0x800000;
    return shift_to_nearest_even(significand, 126 - static_cast<int>(bits >> 23));
  }

  static constexpr std::uint32_t decode_magnitude(std::uint32_t code) {
    if (code >= 0x7c00) return float_infinity_bits | (code << 13);
    if (code >= 0x400) return (code << 13) + rebias;
    return bit_cast<std::uint32_t>(static_cast<float>(code) * 0x1p-24F);
  }
};

struct Brain16Format {
  WAVETILE_HOST_DEVICE static std::uint16_t encode(float value) {
#if defined(__HIP_DEVICE_COMPILE__) && defined(__gfx950__)
    return bit_cast<std::uint16_t>(static_cast<__bf16>(value));
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    std::uint16_t code = 0;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(code) : "f"(value));
    return code;
#else
    const auto bits = bit_cast<std::uint32_t>(value);
    // Rounding could carry a NaN's payload into infinity, or into the sign.
    const bool is_nan = (bits & 0x7fffffff) > float_infinity_bits;
    return static_cast<std::uint16_t>(is_nan ? 0x7fc0 : shift_to_nearest_even(bits, 16));
#endif
  }

  WAVETILE_HOST_DEVICE static float decode(std::uint16_t code) {
    return bit_cast<float>(static_cast<std::uint32_t>(code) << 16);
  }
};

template <class Format>
class Float16 {
 public:
  Float16() = default;

  /// Rounds to nearest, ties to even.
  WAVETILE_HOST_DEVICE explicit Float16(float value) : bits_(Format::encode(value)) {}

  /// Exact, and so implicit.
  WAVETILE_HOST_DEVICE operator float() const { return Format::decode(bits_); }

  WAVETILE_HOST_DEVICE static constexpr Float16 from_bits(std::uint16_t bits) {
    Float16 result{};
    result.bits_ = bits;
    return result;
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint16_t bits() const { return bits_; }

 private:
  std::uint16_t bits_;
};

/// The two fp16 values in a word, the lower one first.
WAVETILE_HOST_DEVICE Array<float, 2> floats_of_halves(std::uint32_t halves) {
  return {Binary16Format::decode(static_cast<std::uint16_t>(halves)),
          Binary16Format::decode(static_cast<std::uint16_t>(halves >> 16))};
}

}  // namespace detail

/// IEEE binary16: 5 exponent bits, 10 fraction bits.
using fp16 = detail::Float16<detail::Binary16Format>;

/// The upper half of a float: 8 exponent bits, 7 fraction bits.
using bf16 = detail::Float16<detail::Brain16Format>;

}  // namespace wavetile
