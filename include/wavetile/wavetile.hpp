// Everything that a program needs to call Wavetile.
#pragma once

#include <wavetile/gemm.hpp>

#if __cplusplus >= 202002L
#include <wavetile/runtime/device_buffer.hpp>
#endif
