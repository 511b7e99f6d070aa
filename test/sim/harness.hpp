// Launches small hand-written kernels on the simulator.
#pragma once

#include <gmock/gmock.h>
#include <hip/hip_runtime.h>

#include <string>
#include <wavetile/gfx9/target/wave.hpp>
#include <wavetile/runtime/device_buffer.hpp>

namespace wavetile::test {

using detail::Arch;
using detail::global_load;
using detail::global_store;
using detail::gfx9::lds_allocate;
using detail::gfx9::lds_load;
using detail::gfx9::lds_store;
using detail::gfx9::this_arch;
using detail::gfx9::Vec;

inline constexpr int vmcnt_zero = 0x0F70;
inline constexpr int lgkmcnt_zero = 0xC07F;

/// The fault's report, or an empty string.
template <class... Parameters>
std::string launch(void (*kernel)(Parameters...), unsigned workgroups, unsigned threads,
                   std::type_identity_t<Parameters>... arguments) {
  hipLaunchKernelGGL(kernel, workgroups, threads, 0, nullptr, arguments...);
  const hipError_t error = hipGetLastError();
  return error == hipSuccess ? "" : hipGetErrorString(error);
}

/// The place of dword `index` in a block of LDS.
inline unsigned char* dword(unsigned char* lds, unsigned index) {
  return lds + std::size_t{4} * index;
}

inline auto buffer_of(void* data, int bytes) {
  return __builtin_amdgcn_make_buffer_rsrc(data, 0, bytes, 0x00020000);
}

class Simulator : public testing::Test {
 protected:
  void SetUp() override {
    sim::settings() = {};
    sim::take_counters();
  }

  void TearDown() override { sim::settings() = {}; }
};

}  // namespace wavetile::test
