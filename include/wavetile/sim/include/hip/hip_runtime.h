// The simulator's stand-in for HIP. With this folder's parent on the include path, and
// WAVETILE_SIM_TARGET set to one of the five targets, gfx9 kernels compile for the CPU.
#pragma once

#define WAVETILE_SIMULATOR

// Kernels ask for their target as they would ask the real compiler.
#if WAVETILE_SIM_TARGET == 0x906
#define __gfx906__ 1
#define __amdgcn_processor__ "gfx906"
#elif WAVETILE_SIM_TARGET == 0x908
#define __gfx908__ 1
#define __amdgcn_processor__ "gfx908"
#elif WAVETILE_SIM_TARGET == 0x90a
#define __gfx90a__ 1
#define __amdgcn_processor__ "gfx90a"
#elif WAVETILE_SIM_TARGET == 0x942
#define __gfx942__ 1
#define __amdgcn_processor__ "gfx942"
#elif WAVETILE_SIM_TARGET == 0x950
#define __gfx950__ 1
#define __amdgcn_processor__ "gfx950"
#else
#error "Define WAVETILE_SIM_TARGET as 0x906, 0x908, 0x90a, 0x942 or 0x950"
#endif

#include <wavetile/sim/builtins.hpp>
#include <wavetile/sim/graphs.hpp>
#include <wavetile/sim/language.hpp>
#include <wavetile/sim/primitives.hpp>
#include <wavetile/sim/runtime.hpp>
#include <wavetile/sim/simulator.hpp>
