// Everything that a program needs to call Wavetile.
#pragma once

#include <wavetile/gemm.hpp>

#ifdef WAVETILE_USABLE
#include <wavetile/quantize.hpp>
#include <wavetile/runtime/device_buffer.hpp>
#endif
