// The valid policy that is most like a Tensile solution.
#pragma once

#include "expand.hpp"
#include "tensile.hpp"

namespace wavetile::bench {

struct Mapping {
  InstanceSpec spec;
  /// Where it is not exact.
  std::vector<std::string> differences;
};

/// It pads all extents, and so runs every size.
Mapping nearest_policy(const Solution& solution, const Signature& signature, Arch arch);

}  // namespace wavetile::bench
