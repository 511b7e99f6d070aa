// Everything that a program needs to call Wavetile.
#pragma once

#include <wavetile/gemm.hpp>
#include <wavetile/gemm_list.hpp>
#include <wavetile/moe.hpp>
#include <wavetile/prepack.hpp>
#include <wavetile/quantize.hpp>
#include <wavetile/runtime/device_buffer.hpp>
