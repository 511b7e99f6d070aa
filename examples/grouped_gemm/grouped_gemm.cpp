// The experts of a mixture-of-experts layer: for each one's tokens, Y = Gelu(X W + bias) with its
// own W and bias, all in one launch.
//
// The tokens are sorted by expert. How many each has is in device memory, where a router leaves it,
// so the host neither waits nor knows.
#include <cstdint>
#include <exception>
#include <iostream>
#include <random>
#include <vector>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

namespace {

wt::DeviceBuffer<wt::bf16> normal_values(wt::Index count, float deviation, unsigned seed) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> distribution(0, deviation);
  std::vector<wt::bf16> values(count);
  for (wt::bf16& value : values) value = wt::bf16(distribution(generator));
  return wt::DeviceBuffer(values);
}

}  // namespace

int main() try {
  constexpr wt::Index experts = 6;
  constexpr wt::Index tokens = 200;
  constexpr wt::Index in = 128;
  constexpr wt::Index out = 192;
  const wt::DeviceBuffer tokens_of_expert(std::vector<std::int32_t>{37, 0, 101, 1, 61, 0});
  const auto x = normal_values(tokens * in, 1, 1);
  const auto w = normal_values(experts * out * in, 0.1F, 2);
  const auto bias = normal_values(experts * out, 1, 3);
  wt::DeviceBuffer<wt::bf16> y(tokens * out);

  // The groups cut the rows of A and E. Each takes its own matrix of whatever is batched.
  const auto groups = wt::row_groups(tokens_of_expert.data(), experts);
  const auto a = wt::row_major(x.data(), tokens, in);
  const auto b = wt::batched(wt::col_major(w.data(), in, out), experts, out * in);
  const auto e = wt::row_major(y.data(), tokens, out);
  const auto epilogue =
      wt::fuse(wt::Gelu{}, wt::batched(wt::per_column(bias.data()), experts, out));
  const wt::Status status = wt::grouped_gemm(groups, a, b, e, epilogue);
  if (!status.ok()) {
    std::cerr << status.message() << '\n';
    return 1;
  }

  const wt::reference::Verdict verdict = wt::reference::verify(groups, a, b, e, epilogue);
  std::cout << tokens << " tokens among " << experts << " experts: " << verdict.message() << '\n';
  return verdict.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
