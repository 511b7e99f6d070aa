#pragma once

#include <span>
#include <wavetile/sim/engine.hpp>

#include "lds.hpp"

namespace wavetile::sim::detail {

/// One lane's registers for a matrix instruction.
struct MatrixOperands {
  MatrixInput a;
  MatrixInput b;
  /// Of int32 for int8, of double for double, and else of float.
  void* sums = nullptr;
};

void execute(const MatrixInstruction& instruction, Arch arch,
             std::span<const MatrixOperands, wave_size> lanes);

}  // namespace wavetile::sim::detail
