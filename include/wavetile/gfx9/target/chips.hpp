#pragma once

#include <wavetile/gfx9/target/gfx906.hpp>
#include <wavetile/gfx9/target/gfx908.hpp>
#include <wavetile/gfx9/target/gfx90a.hpp>
#include <wavetile/gfx9/target/gfx942.hpp>
#include <wavetile/gfx9/target/gfx950.hpp>
#include <wavetile/problem/problem.hpp>

namespace wavetile::detail::gfx9 {

/// In the order of `Arch`.
inline constexpr Array<Chip, gfx9_arch_count> chips{{gfx906, gfx908, gfx90a, gfx942, gfx950}};

constexpr const Chip& chip_of(Arch arch) { return chips[static_cast<int>(arch)]; }

/// The chip as a GEMM of those types sees it.
constexpr Chip chip_of(Arch arch, const ProblemTraits& traits) {
  Chip chip = chip_of(arch);
  if (traits.sums() == ElementType::fp64) chip.has_matrix_unit = chip.has_fp64_matrix_unit;
  return chip;
}

}  // namespace wavetile::detail::gfx9
