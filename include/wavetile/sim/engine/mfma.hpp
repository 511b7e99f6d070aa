#pragma once

#include <span>
#include <wavetile/sim/engine.hpp>

#include "lds.hpp"

namespace wavetile::sim::detail {

/// One lane's registers for a matrix instruction.
struct MatrixOperands {
  const void* a = nullptr;
  const void* b = nullptr;
  float* sums = nullptr;
};

void execute(const MatrixInstruction& instruction, Arch arch,
             std::span<const MatrixOperands, wave_size> lanes);

}  // namespace wavetile::sim::detail
