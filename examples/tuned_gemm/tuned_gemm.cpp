// Lets a registry pick the kernel for each size, by the tuning table that the first argument names
// or the one that is compiled in.
#include <array>
#include <exception>
#include <iostream>
#include <kernels.hpp>  // Written by wavetile_add_instances.
#include <random>
#include <vector>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

namespace {

void require(const wt::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

wt::DeviceBuffer<wt::fp16> random_matrix(wt::Index elements) {
  static std::mt19937 generator;
  std::normal_distribution<float> normal;
  std::vector<wt::fp16> values(elements);
  for (wt::fp16& value : values) value = wt::fp16(normal(generator));
  return wt::DeviceBuffer<wt::fp16>(values);
}

void multiply(const wt::Registry& registry, wt::Index m, wt::Index n, wt::Index k) {
  const auto x = random_matrix(m * k);
  const auto w = random_matrix(k * n);
  wt::DeviceBuffer<wt::fp16> y(m * n);
  const auto a = wt::row_major(x.data(), m, k);
  const auto b = wt::col_major(w.data(), k, n);
  const auto e = wt::row_major(y.data(), m, n);

  const wt::GemmCall call(a, b, e);
  require(registry.run(call));
  require(wt::synchronize());
  const wt::reference::Verdict verdict = wt::reference::verify(a, b, e);
  if (!verdict.ok()) throw std::runtime_error(verdict.message());

  constexpr std::array reasons{"its own entry", "the nearest entry", "the cost model"};
  const wt::Selection chosen = registry.select(call);
  std::cout << m << " x " << n << " x " << k << " is right, with " << chosen.instance->name()
            << " by " << reasons.at(static_cast<int>(chosen.chosen_by)) << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  wt::Registry registry = kernels::registry();
  if (argc > 1) require(registry.load_table(argv[1]));
  std::cout << registry.instances().size() << " instances, " << registry.table().entries().size()
            << " tuned sizes\n";
  multiply(registry, 384, 768, 768);
  multiply(registry, 20, 768, 3000);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
