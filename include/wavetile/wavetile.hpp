// Everything that a program needs to call Wavetile.
#pragma once

#include <wavetile/gemm.hpp>
#include <wavetile/quantize.hpp>
#include <wavetile/runtime/device_buffer.hpp>
