// Composes the kernel by hand, and shows how a problem that it cannot run is refused.
#include <exception>
#include <iostream>
#include <stdexcept>
#include <vector>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

constexpr wt::Policy policy{.tile = {128, 128, 32},
                            .warps = {2, 2, 1},
                            .warp_tile = {32, 32, 16},
                            .pipeline = wt::Pipeline::compv4,
                            .scheduler = wt::Scheduler::intrawave,
                            .epilogue = wt::Epilogue::cshuffle,
                            .pad = {false, false, false},
                            .persistent = true};

int main() try {
  constexpr wt::Index size = 256;
  std::vector<wt::fp16> values(size * size);
  for (int i = 0; i < size * size; ++i) values[i] = wt::fp16(static_cast<float>(i % 7 - 3));
  const wt::DeviceBuffer<wt::fp16> x(values);
  wt::DeviceBuffer<float> y(size * size);

  const auto a = wt::row_major(x.data(), size, size);
  const auto b = wt::col_major(x.data(), size, size);
  const auto e = wt::row_major(y.data(), size, size);
  const wt::Status status = wt::gemm<policy>(a, b, e);
  if (!status.ok()) throw std::runtime_error(status.message());
  const wt::reference::Verdict verdict = wt::reference::verify(a, b, e);
  std::cout << "256 rows: " << verdict.message() << '\n';

  // Without padding, 200 rows do not make whole tiles.
  const wt::Status refusal =
      wt::gemm<policy>(wt::row_major(x.data(), 200, size), b, wt::row_major(y.data(), 200, size));
  std::cout << "200 rows: " << refusal.message() << '\n';
  return verdict.ok() && refusal.code() == wt::StatusCode::unsupported_problem ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
