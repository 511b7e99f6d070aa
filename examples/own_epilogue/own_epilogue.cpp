// An epilogue of one's own: a language model's head keeps only each row's largest logit and its
// column. The logits never reach memory.
#include <cstdint>
#include <exception>
#include <iostream>
#include <random>
#include <stdexcept>
#include <vector>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

// A value and its column in one integer. The larger value has the larger key, and among equal
// values the first column has. No key is 0.
struct Key {
  unsigned long long bits = 0;

  __host__ __device__ static Key of(float value, wt::Index column) {
    const auto code = __builtin_bit_cast(std::uint32_t, value + 0.0F);  // -0 becomes 0.
    const unsigned long long ordered = code >> 31 != 0 ? ~code : code | 1U << 31;
    return {ordered << 32 | ~static_cast<std::uint32_t>(column)};
  }

  [[nodiscard]] wt::Index column() const { return ~static_cast<std::uint32_t>(bits); }
  [[nodiscard]] float value() const {
    const auto ordered = static_cast<std::uint32_t>(bits >> 32);
    return __builtin_bit_cast(float, ordered >> 31 != 0 ? ordered ^ 1U << 31 : ~ordered);
  }
};

// A maximum does not depend on the order in which fragments come, so results repeat.
struct RowMaximum {
  Key* best;  // One for each row, which starts as Key{}.

  template <class Fragment>
  __device__ void write(const Fragment& fragment) const {
    Key largest;
    fragment.for_each([&](wt::Index column, float sum) {
      const Key key = Key::of(sum, column);
      if (key.bits > largest.bits) largest = key;
    });
    atomicMax(&best[fragment.row].bits, largest.bits);
  }
};

namespace {

// Small integers, whose sums are exact.
std::vector<wt::bf16> integers(wt::Index count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<wt::bf16> values(count);
  for (auto& value : values) value = wt::bf16(static_cast<float>(random() % 9) - 4);
  return values;
}

}  // namespace

int main() try {
  constexpr wt::Index tokens = 37;
  constexpr wt::Index words = 1003;
  constexpr wt::Index k = 96;
  const auto x = integers(tokens * k, 1);
  const auto w = integers(words * k, 2);
  const wt::DeviceBuffer states(x);
  const wt::DeviceBuffer weights(w);
  wt::DeviceBuffer best(std::vector(tokens, Key{}));

  const wt::Kernel head{wt::AllTiles{}, wt::Pipelined{}, RowMaximum{best.data()}};
  const wt::Status status = wt::launch(head, wt::row_major(states.data(), tokens, k),
                                       wt::col_major(weights.data(), k, words));
  if (!status.ok()) throw std::runtime_error(status.message());

  const std::vector<Key> found = best.to_host();
  for (wt::Index token = 0; token < tokens; ++token) {
    const auto logit = [&](wt::Index word) {
      double sum = 0;
      for (wt::Index i = 0; i < k; ++i) sum += x[token * k + i] * w[word * k + i];
      return sum;
    };
    wt::Index expected = 0;
    for (wt::Index word = 1; word < words; ++word) {
      if (logit(word) > logit(expected)) expected = word;
    }
    if (found[token].column() != expected || found[token].value() != logit(expected)) {
      throw std::runtime_error("a token got the wrong word");
    }
  }
  std::cout << "All " << tokens << " tokens got the right word.\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
