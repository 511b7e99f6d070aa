// Sizes that nobody can tune to. A seed gives the same ones with every compiler.
#pragma once

#include <cmath>
#include <cstdint>
#include <random>

#include "case.hpp"

namespace wavetile::bench {

class Draws {
 public:
  explicit Draws(std::uint64_t seed) : bits_(seed) {}

  /// From `least` to `most`, with each doubling equally likely.
  Index log_uniform(Index least, Index most) {
    const double fraction = static_cast<double>(bits_() >> 11) * 0x1p-53;
    const double span = static_cast<double>(most + 1) / static_cast<double>(least);
    return std::min(static_cast<Index>(static_cast<double>(least) * std::pow(span, fraction)),
                    most);
  }

  /// A layer of a model: m tokens, and at most 2^28 weights, whose n and k are multiples of 128.
  Size projection(Index least_tokens, Index most_tokens) {
    Size size{log_uniform(least_tokens, most_tokens)};
    do {
      size.n = 128 * log_uniform(512 / 128, 32768 / 128);
      size.k = 128 * log_uniform(512 / 128, 32768 / 128);
    } while (size.n * size.k > Index{1} << 28);
    return size;
  }

 private:
  std::mt19937_64 bits_;
};

}  // namespace wavetile::bench
