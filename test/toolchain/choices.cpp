// Prints the library's choice for each size that a seed draws, as `./dev report --seed` reads it.
#include <iostream>
#include <string>

#include "../support/useful_work.hpp"

int main(int argc, char** argv) try {
  using namespace wavetile;
  detail::Device device;
  if (argc != 2 || !detail::find_device(device).ok()) return 1;
  bench::Draws draws(std::stoull(argv[1]));
  std::cout << "m,n,k,tile_m,tile_n,tile_k,split_k,compute_units,compute_bound,useful\n";
  for (int i = 0; i < 400; ++i) {
    const test::ChoiceForSize choice{draws.projection(64, 16384)};
    const Shape tile = choice.info.policy.tile;
    for (const Index figure : {choice.size.m, choice.size.n, choice.size.k})
      std::cout << figure << ',';
    for (const int figure : {tile.m, tile.n, tile.k, choice.info.split_k, device.compute_units})
      std::cout << figure << ',';
    std::cout << choice.is_compute_bound(device.arch) << ','
              << choice.useful_share(device.compute_units) << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
