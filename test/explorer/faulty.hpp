#pragma once

#include <wavetile/registry.hpp>

namespace faulty {

/// One right instance, and two copies that seem better to the cost model: one is 1% off in its last
/// element, and one writes nothing.
wavetile::Registry registry();

}  // namespace faulty
