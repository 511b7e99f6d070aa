// gfx90a's matrix unit reads subnormal fp16 as zero. Times 2^10 they are all normal, and values
// under 64 stay exact. So an operand is either *lifted* like that or left as it is, and either way
// one range of magnitudes does not fit.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/target/wave.hpp>

namespace wavetile::detail::gfx9 {

/// Finds whether any fp16 has a magnitude in a range, with two instructions for each word.
class MagnitudeSearch {
 public:
  /// For the codes from `first` up to, but without, `end`.
  WAVETILE_DEVICE MagnitudeSearch(std::uint32_t first, std::uint32_t end)
      : offsets_((0x10000 - 2 * first) * 0x00010001), width_(2 * (end - first)) {}

  /// Doubling a code drops its sign, and the offset wraps the range round to start at zero.
  WAVETILE_DEVICE void look_at(std::uint32_t halves) {
#if defined(__HIP_DEVICE_COMPILE__)
    using Pair = Vec<std::uint16_t, 2>;
    // Knowing the factor, clang would shift and then add.
    const Pair moved =
        bit_cast<Pair>(halves) * bit_cast<Pair>(in_vgpr(0x00020002)) + bit_cast<Pair>(offsets_);
    least_ = bit_cast<std::uint32_t>(__builtin_elementwise_min(bit_cast<Pair>(least_), moved));
    compute_by_now(least_);
#else
    const auto half = [&](int shift) {
      return min(least_ >> shift & 0xffff, (2 * (halves >> shift) + offsets_) & 0xffff) << shift;
    };
    least_ = half(0) | half(16);
#endif
  }

  [[nodiscard]] WAVETILE_DEVICE bool has_found() const {
    return min(least_ & 0xffff, least_ >> 16) < width_;
  }

 private:
  std::uint32_t offsets_;
  std::uint32_t width_;
  std::uint32_t least_ = ~0U;
};

/// What a wave does to one operand for a whole tile. It is the same in all lanes.
class Lift {
 public:
  /// Lifts unless most lanes hold a value of 16 or more, which promises more of 64 than subnormals.
  /// Either choice is right for any data.
  template <class Fragment, int Count>
  WAVETILE_DEVICE void suit(const Array<Fragment, Count>& fragments) {
    MagnitudeSearch large(sixteen, infinity);
    WAVETILE_UNROLL
    for (int i = 0; i < Count * Fragment::word_count; ++i)
      large.look_at(fragments[i / Fragment::word_count].word(i % Fragment::word_count));
    exponent_ = __builtin_popcountll(Wave::ballot(large.has_found())) <= wave_size / 2 ? 10 : 0;
  }

  /// Makes every value a misfit, at no cost to the loop.
  WAVETILE_DEVICE void fit_nothing(bool is_so) { fits_nothing_ = is_so; }

  [[nodiscard]] WAVETILE_DEVICE float factor() const { return power_of_two(exponent_); }
  [[nodiscard]] WAVETILE_DEVICE float inverse() const { return power_of_two(-exponent_); }

  [[nodiscard]] WAVETILE_DEVICE MagnitudeSearch search_for_misfits() const {
    if (fits_nothing_) return {0, 0x8000};
    return {exponent_ > 0 ? sixty_four : 1, exponent_ > 0 ? infinity : least_normal};
  }

  [[nodiscard]] WAVETILE_DEVICE std::uint32_t applied_to(std::uint32_t halves) const {
    return multiply_halves(halves, halves_of_power(exponent_));
  }

 private:
  // Codes of fp16.
  static constexpr std::uint32_t least_normal = 0x0400;
  static constexpr std::uint32_t sixteen = 0x4c00;
  static constexpr std::uint32_t sixty_four = 0x5400;
  static constexpr std::uint32_t infinity = 0x7c00;

  int exponent_ = 0;
  bool fits_nothing_ = false;
};

}  // namespace wavetile::detail::gfx9
