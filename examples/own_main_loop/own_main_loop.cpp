// A main loop of one's own, for gfx9: plain double buffering. While one stage of LDS is multiplied,
// the next K step is on its way to registers, and then goes into the other stage.
#include <cmath>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <vector>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

struct DoubleBuffered {
  static constexpr wt::Policy policy{.tile = {128, 64, 32}, .warps = {2, 2, 1}};
  static constexpr int stages = 2;

  template <class Tile>
  __device__ static void multiply(const Tile& tile, typename Tile::Sums& sums) {
    auto loader = tile.loader();
    for (int step = 0; step < tile.steps(); ++step) {
      // The last step's barrier showed that no wave still reads this stage.
      const auto stage = tile.stage(step % stages);
      loader.write(stage);
      loader.fetch();
      tile.barrier();
      tile.multiply(sums, stage);
    }
  }
};

namespace {

template <class T>
std::vector<T> wave(wt::Index count, float frequency) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = T(std::sin(frequency * static_cast<float>(i)));
  return values;
}

}  // namespace

int main() try {
  constexpr wt::Index m = 200;
  constexpr wt::Index n = 100;
  constexpr wt::Index k = 168;
  const wt::DeviceBuffer tokens(wave<wt::fp16>(m * k, 0.7F));
  const wt::DeviceBuffer weights(wave<wt::fp16>(k * n, 0.8F));
  const wt::DeviceBuffer bias(wave<float>(n, 0.3F));
  wt::DeviceBuffer<wt::fp16> result(m * n);

  const auto a = wt::row_major(tokens.data(), m, k);
  const auto b = wt::col_major(weights.data(), k, n);
  const auto e = wt::row_major(result.data(), m, n);
  const auto fusion = wt::fuse(wt::Gelu{}, wt::per_column(bias.data()));

  // The loop gets all that the other parts do: any extents, splits of K, and the fused epilogue.
  const wt::Kernel kernel{wt::AllTiles{}, DoubleBuffered{}, wt::store(e, fusion)};
  const wt::Status status = wt::launch(kernel, a, b, {.split_k = 2});
  if (!status.ok()) throw std::runtime_error(status.message());

  const wt::reference::Verdict verdict = wt::reference::verify(a, b, e, fusion);
  std::cout << verdict.message() << '\n';
  return verdict.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
