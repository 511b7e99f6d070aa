// A layer of experts as gpt-oss has them, in four launches: bf16 tokens, MXFP4 weights whose gate
// and up alternate, a bias on each product, and a SwiGLU that clamps.
#include <cstdint>
#include <exception>
#include <iostream>
#include <random>
#include <stdexcept>
#include <vector>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

namespace {

constexpr wt::Index experts = 4;
constexpr wt::Index block = 32;

void require(const wt::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class T, class Distribution = std::normal_distribution<float>>
wt::DeviceBuffer<T> drawn(wt::Index count, unsigned seed, Distribution distribution = {}) {
  std::mt19937 generator(seed);
  std::vector<T> values(count);
  for (T& value : values) value = T(distribution(generator));
  return wt::DeviceBuffer(values);
}

/// For each expert, n x k weights with two in a byte, their scales, and a bias of n.
struct Projection {
  wt::Index n, k;
  wt::DeviceBuffer<wt::e2m1> elements{static_cast<std::size_t>(experts * n * k)};
  wt::DeviceBuffer<wt::e8m0> scales{static_cast<std::size_t>(experts * n * k / block)};
  wt::DeviceBuffer<wt::bf16> biases = drawn<wt::bf16>(experts * n, 1);

  auto rows() {
    return wt::mx(wt::batched(wt::row_major(elements.data(), n, k), experts, n * k),
                  wt::batched(wt::row_major(scales.data(), n, k / block), experts, n * k / block));
  }

  auto bias() { return wt::batched(wt::per_column(biases.data()), experts, n); }

  void fill(unsigned seed) {
    const auto wide = drawn<float>(experts * n * k, seed, std::normal_distribution(0.0F, 0.3F));
    require(wt::quantize(wt::batched(wt::row_major(wide.data(), n, k), experts, n * k), rows()));
    require(wt::synchronize());
  }
};

}  // namespace

int main() try {
  constexpr wt::Index top_k = 2;
  constexpr wt::Index tokens = 40;
  constexpr wt::Index hidden = 160;
  constexpr wt::Index inner = 96;
  Projection first{2 * inner, hidden};
  Projection second{hidden, inner};
  first.fill(2);
  second.fill(3);
  const auto tokens_in = drawn<wt::bf16>(tokens * hidden, 4);
  const auto chosen =
      drawn<std::int64_t>(tokens * top_k, 5, std::uniform_int_distribution<int>(0, experts - 1));
  const auto shares = drawn<float>(tokens * top_k, 6, std::uniform_real_distribution<float>());
  wt::DeviceBuffer<wt::bf16> tokens_out(tokens * hidden);

  const auto x = wt::row_major(tokens_in.data(), tokens, hidden);
  const auto ids = wt::row_major(chosen.data(), tokens, top_k);
  const auto weights = wt::row_major(shares.data(), tokens, top_k);
  const auto up = wt::gated(wt::transposed(first.rows()), wt::Gate::interleaved);
  const auto down = wt::transposed(second.rows());
  const auto y = wt::row_major(tokens_out.data(), tokens, hidden);
  // A gated bias is added to the two products, before the functor sees them.
  const auto after_up = wt::fuse(wt::SwiGlu{.alpha = 1.702F, .limit = 7, .offset = 1},
                                 wt::gated(first.bias(), wt::Gate::interleaved));
  const auto after_down = wt::fuse(wt::Add{}, second.bias());
  require(wt::moe(x, ids, weights, up, down, y, after_up, after_down));

  const wt::reference::Verdict verdict =
      wt::reference::verify(x, ids, weights, up, down, y, after_up, after_down);
  std::cout << tokens << " tokens among " << experts << " experts: " << verdict.message() << '\n';
  return verdict.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
