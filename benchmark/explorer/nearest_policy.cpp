#include "nearest_policy.hpp"

#include <map>
#include <stdexcept>
#include <wavetile/gfx9/target/rules.hpp>

namespace wavetile::bench {
namespace {

using detail::concat;
using detail::text_of;

/// Nearest first, in doublings. The depth counts half, and of two that are as near the larger wins.
std::vector<Shape> tiles_near(const Shape& wanted) {
  const auto doublings = [](int x, int y) {
    return std::fabs(std::log2(static_cast<double>(x) / y));
  };
  std::multimap<double, Shape> ranked{{0, wanted}};
  for (int m = 512; m > 0; m -= 16) {
    for (int n = 512; n > 0; n -= 16) {
      const double across = doublings(m, wanted.m) + doublings(n, wanted.n);
      for (const int k : {512, 256, 192, 128, 96, 64, 48, 32, 16, 8}) {
        ranked.emplace(across + doublings(k, wanted.k) / 2, Shape{m, n, k});
      }
    }
  }
  std::vector<Shape> tiles;
  tiles.reserve(ranked.size());
  for (const auto& [distance, tile] : ranked) tiles.push_back(tile);
  return tiles;
}

/// The most faithful first. What a target has no use for, it clears.
std::vector<Policy> variants_of(const Solution& solution) {
  const Pipeline own = solution.has_two_buffers ? Pipeline::compv4 : Pipeline::compv3;
  std::vector<Policy> variants;
  for (const Shape& warps : {solution.waves, Shape{0, 0, solution.waves.k}, Shape{}}) {
    for (const Shape& warp_tile : {solution.instruction, Shape{}}) {
      for (const Pipeline pipeline : {own, Pipeline::compv3}) {
        variants.push_back({.warps = warps,
                            .warp_tile = warp_tile,
                            .pipeline = pipeline,
                            .persistent = solution.is_persistent});
      }
    }
  }
  return variants;
}

std::vector<std::string> differences_of(const Solution& solution, const Policy& policy, Arch arch) {
  std::vector<std::string> found;
  const auto compare = [&](const char* what, const std::string& was, const std::string& is) {
    if (was != is) found.push_back(concat(what, " ", was, " becomes ", is));
  };
  compare("tile", text_of(solution.tile), text_of(policy.tile));
  if (arch == Arch::sm90) {
    found.emplace_back("Hopper has its own waves and pipeline");
    return found;
  }
  if (solution.instruction.m > 0) {
    compare("wave grid", text_of(solution.waves), text_of(policy.warps));
    compare("instruction", text_of(solution.instruction), text_of(policy.warp_tile));
  } else {
    found.push_back(concat("its thread tile becomes ", text_of(policy.warps),
                           " waves with a warp tile of ", text_of(policy.warp_tile)));
    if (solution.threads > 0) {
      compare("thread count", concat(solution.threads),
              concat(detail::gfx9::wave_count(policy) * detail::gfx9::wave_size));
    }
    compare("LocalSplitU", concat(solution.waves.k), concat(policy.warps.k));
  }
  compare("LDS buffer count", solution.has_two_buffers ? "2" : "1",
          concat(detail::gfx9::lds_buffers(policy)));
  return found;
}

}  // namespace

Mapping nearest_policy(const Solution& solution, const Signature& signature, Arch arch) {
  const std::vector<Policy> variants = variants_of(solution);
  for (const Shape& tile : tiles_near(solution.tile)) {
    for (const Policy& variant : variants) {
      InstanceSpec spec{signature, false, variant};
      spec.policy.tile = tile;
      spec.policy.math = signature.math;
      if (resolve_on(arch, spec) == nullptr)
        return {spec, differences_of(solution, spec.policy, arch)};
    }
  }
  throw std::runtime_error(concat(name_of(arch), " has no valid policy for ", text_of(signature)));
}

}  // namespace wavetile::bench
