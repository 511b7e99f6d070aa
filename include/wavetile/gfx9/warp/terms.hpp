// `Math::split_bf16`: an fp32 operand enters LDS as bf16 terms, so that it is split once for all
// waves. Four floats, one chunk, become a chunk in each of two planes.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/target/wave.hpp>
#include <wavetile/gfx9/warp/interleave.hpp>

namespace wavetile::detail::gfx9 {

/// A finite value is `high + middle + low`. An infinity or a NaN is in `high` alone, and must meet
/// only the other operand's `high`, since a smaller term may be zero or of the opposite sign. So
/// the smaller terms meet `finite_high`.
enum class Term : std::uint8_t { high, finite_high, middle, low };

struct TermPair {
  Term a;
  Term b;
};

/// The smallest come first. The three that are left out are below 2^-24 of the product.
constexpr TermPair term_product(int index) {
  using enum Term;
  constexpr Array<TermPair, term_products> pairs{{{low, finite_high},
                                                  {finite_high, low},
                                                  {middle, middle},
                                                  {middle, finite_high},
                                                  {finite_high, middle},
                                                  {high, high}}};
  return pairs[index];
}

constexpr int plane_of(Term term) { return static_cast<int>(term) / 2; }
constexpr int first_word_of(Term term) { return static_cast<int>(term) % 2 * 2; }

/// In the order of `Term`, each in the upper half of a word.
WAVETILE_DEVICE Words<4> terms_of(float value) {
  const auto rounded = [](float x) WAVETILE_INLINE_LAMBDA {
    return bit_cast<float>((code_of(x) + 0x8000) & 0xffff0000);
  };
  // `high` neither overflows nor vanishes, which would make NaN of a product with infinity.
  const float bounded = __builtin_amdgcn_fmed3f(__builtin_fabsf(value), 0x1p-133F, 0x1.fep127F);
  const bool is_ordinary = __builtin_isfinite(value) != 0 && value != 0;
  const float high = is_ordinary ? rounded(__builtin_copysignf(bounded, value)) : 0.0F;
  const float rest = is_ordinary ? value - high : 0.0F;
  const float middle = rounded(rest);
  // The sum makes a NaN quiet, and so a NaN in its upper half too.
  const float special = value + value;
  return {code_of(is_ordinary ? high : special), code_of(high), code_of(middle),
          code_of(rest - middle)};
}

/// It calls `interleave` after each float.
template <class Interleave>
WAVETILE_DEVICE Array<Chunk, 2> planes_of(Chunk floats, const Interleave& interleave) {
  Array<Chunk, 2> planes;
  repeat<2>([&](int pair) WAVETILE_INLINE_LAMBDA {
    const Words<4> first = terms_of(from_code<float>(floats[2 * pair]));
    interleave_after(first[3], interleave);
    const Words<4> second = terms_of(from_code<float>(floats[2 * pair + 1]));
    interleave_after(second[3], interleave);
    WAVETILE_UNROLL
    for (int i = 0; i < 4; ++i) {
      const auto term = static_cast<Term>(i);
      planes[plane_of(term)][first_word_of(term) + pair] = halves(first[i], second[i], 1);
    }
  });
  return planes;
}

}  // namespace wavetile::detail::gfx9
