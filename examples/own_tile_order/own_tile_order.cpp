// A tile order of one's own: C = X X^T is symmetric, so only the tiles of its lower triangle are
// computed, as in SYRK. That is half of the work.
#include <cmath>
#include <cstdint>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <vector>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

// Jobs count through the triangle row by row, so row r starts at job r (r + 1) / 2. Tiles on the
// diagonal are written whole.
struct LowerTriangle {
  static wt::Index jobs(const wt::Tiling& tiling) {
    return tiling.rows() * (tiling.rows() + 1) / 2;
  }

  __device__ static wt::Work work(const wt::Tiling& tiling, std::uint32_t job) {
    const auto row = static_cast<wt::Index>((sqrt(8.0 * job + 1) - 1) / 2);
    return tiling.work(row, job - row * (row + 1) / 2);
  }
};

namespace {

// The triangle needs square tiles.
constexpr int side = 128;
constexpr wt::Policy square{.tile = {side, side}};

template <class T>
std::vector<T> wave(wt::Index count, float frequency) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = T(std::sin(frequency * static_cast<float>(i)));
  return values;
}

}  // namespace

int main() try {
  constexpr wt::Index n = 300;
  constexpr wt::Index k = 72;
  constexpr float untouched = -1000;
  const wt::DeviceBuffer samples(wave<wt::fp16>(n * k, 0.7F));
  wt::DeviceBuffer result(std::vector(n * n, untouched));
  const auto x = wt::row_major(samples.data(), n, k);

  const wt::Kernel syrk{LowerTriangle{}, wt::Pipelined<square>{},
                        wt::store(wt::row_major(result.data(), n, n))};
  const wt::Status status = wt::launch(syrk, x, wt::transposed(x));
  if (!status.ok()) throw std::runtime_error(status.message());

  // The tiles above the diagonal must be untouched. Mirrored, the others give the whole product.
  std::vector<float> c = result.to_host();
  for (wt::Index i = 0; i < n; ++i) {
    for (wt::Index j = (i / side + 1) * side; j < n; ++j) {
      if (c[i * n + j] != untouched) throw std::runtime_error("the upper triangle was written");
      c[i * n + j] = c[j * n + i];
    }
  }
  wt::DeviceBuffer whole(c);
  const auto verdict =
      wt::reference::verify(x, wt::transposed(x), wt::row_major(whole.data(), n, n));
  std::cout << verdict.message() << '\n';
  return verdict.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
