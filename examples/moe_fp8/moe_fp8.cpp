// A layer of experts as DeepSeek-V3 has them, in four launches: FP8 tokens with a scale for each
// 1 x 128, FP8 weights with one for each 128 x 128, SwiGLU, and a shared expert's result added.
//
// This rank holds some of the experts. The router gives the choices of other ranks an id of -1.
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

constexpr wt::Index block = 128;

void require(const wt::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class T, class Distribution>
wt::DeviceBuffer<T> drawn(wt::Index count, Distribution distribution, unsigned seed) {
  std::mt19937 generator(seed);
  std::vector<T> values(count);
  for (T& value : values) value = T(distribution(generator));
  return wt::DeviceBuffer(values);
}

/// `count` row-major matrices of rows x k, as a checkpoint has them, with scales for `Rows` x 128.
template <int Rows>
struct Fp8Rows {
  wt::Index count, rows, k;
  wt::DeviceBuffer<wt::e4m3> elements{static_cast<std::size_t>(count * rows * k)};
  wt::DeviceBuffer<float> scales{static_cast<std::size_t>(count * rows / Rows * k / block)};

  auto view() {
    return wt::block_scaled<Rows, block>(
        wt::batched(wt::row_major(elements.data(), rows, k), count, rows * k),
        wt::batched(wt::row_major(scales.data(), rows / Rows, k / block), count,
                    rows / Rows * k / block));
  }

  void fill(float deviation, unsigned seed) {
    const auto wide =
        drawn<float>(count * rows * k, std::normal_distribution(0.0F, deviation), seed);
    require(
        wt::quantize(wt::batched(wt::row_major(wide.data(), rows, k), count, rows * k), view()));
    require(wt::synchronize());
  }
};

}  // namespace

int main() try {
  constexpr wt::Index experts = 6;
  constexpr wt::Index top_k = 3;
  constexpr wt::Index tokens = 50;
  constexpr wt::Index hidden = 256;
  constexpr wt::Index inner = 128;
  Fp8Rows<1> tokens_in{1, tokens, hidden};
  Fp8Rows<block> gate_and_up{experts, 2 * inner, hidden};
  Fp8Rows<block> down_weights{experts, hidden, inner};
  tokens_in.fill(1, 1);
  gate_and_up.fill(0.06F, 2);
  down_weights.fill(0.09F, 3);
  const auto chosen =
      drawn<std::int32_t>(tokens * top_k, std::uniform_int_distribution<int>(-1, experts - 1), 4);
  const auto shares = drawn<float>(tokens * top_k, std::uniform_real_distribution<float>(), 5);
  const auto of_shared_expert =
      drawn<wt::bf16>(tokens * hidden, std::normal_distribution<float>(), 6);
  wt::DeviceBuffer<wt::bf16> tokens_out(tokens * hidden);

  const auto x = tokens_in.view();
  const auto ids = wt::row_major(chosen.data(), tokens, top_k);
  const auto weights = wt::row_major(shares.data(), tokens, top_k);
  const auto up = wt::gated(wt::transposed(gate_and_up.view()), wt::Gate::halves);
  const auto down = wt::transposed(down_weights.view());
  const auto y = wt::plus(wt::row_major(tokens_out.data(), tokens, hidden),
                          wt::row_major(of_shared_expert.data(), tokens, hidden));
  // The values between the two products are FP8 too, with scales that the first one chooses.
  require(wt::moe(x, ids, weights, up, down, y, wt::fuse(wt::SwiGlu{})));

  const wt::reference::Verdict verdict =
      wt::reference::verify(x, ids, weights, up, down, y, wt::fuse(wt::SwiGlu{}));
  std::cout << tokens << " tokens among " << experts << " experts: " << verdict.message() << '\n';
  return verdict.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
