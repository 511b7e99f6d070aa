// The smallest GEMM: E = A B for a 2 x 3 and a 3 x 2 matrix.
#include <exception>
#include <iostream>
#include <vector>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

int main() try {
  const wt::DeviceBuffer<float> a(std::vector<float>{1, 2, 3, 4, 5, 6});
  const wt::DeviceBuffer<float> b(std::vector<float>{7, 8, 9, 10, 11, 12});
  wt::DeviceBuffer<float> e(4);

  const wt::Status status = wt::gemm(wt::row_major(a.data(), 2, 3), wt::row_major(b.data(), 3, 2),
                                     wt::row_major(e.data(), 2, 2));
  if (!status.ok()) {
    std::cerr << status.message() << '\n';
    return 1;
  }

  const std::vector<float> result = e.to_host();
  std::cout << result[0] << ' ' << result[1] << '\n' << result[2] << ' ' << result[3] << '\n';
  return result == std::vector<float>{58, 64, 139, 154} ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
