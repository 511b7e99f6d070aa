// The back end of this build, under one name.
#pragma once

#include <wavetile/config.hpp>

namespace wavetile::detail {

#if WAVETILE_CUDA
namespace sm90 {}
namespace backend = sm90;
#else
namespace gfx9 {}
namespace backend = gfx9;
#endif

}  // namespace wavetile::detail
