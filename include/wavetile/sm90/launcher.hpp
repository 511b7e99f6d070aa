// Launches one GEMM kernel, as cheaply as the host can.
#pragma once

#include <wavetile/runtime/api.hpp>
#include <wavetile/runtime/status.hpp>
#include <wavetile/sm90/target/driver.hpp>

namespace wavetile::detail::sm90 {

/// The first launch in a context goes through the runtime, and lets the kernel take its shared
/// memory. Later ones go straight to the driver. One thread uses it.
class Launcher {
 public:
  Status launch(const void* kernel, void** arguments, const runtime::EarlyLaunch& how) {
    // Each source file has a copy of the kernel, but all share this launcher.
    const bool is_known = kernel == kernel_ && context_ == current_context();
    if (is_known && launch_by_driver(arguments, *how.config())) return {};
    // A launch that failed has done nothing, and the runtime tells best why.
    const cudaError_t error = launch_by_runtime(kernel, arguments, *how.config());
    if (error == cudaSuccess) return {};
    return runtime::status_of(is_stand_in(kernel) ? cudaErrorNoKernelImageForDevice : error,
                              "gemm");
  }

 private:
  using ContextId = unsigned long long;
  static constexpr ContextId no_context = ~ContextId{0};

  /// Unlike a context's handle, it is never used again.
  static ContextId current_context() {
    static const auto get_id = driver_function<PFN_cuCtxGetId_v12000>("cuCtxGetId");
    ContextId id = no_context;
    return get_id != nullptr && get_id(nullptr, &id) == CUDA_SUCCESS ? id : no_context;
  }

  static bool is_stand_in(const void* kernel) {
    cudaFuncAttributes attributes{};
    return cudaFuncGetAttributes(&attributes, kernel) == cudaSuccess &&
           attributes.maxThreadsPerBlock == 1;
  }

  cudaError_t launch_by_runtime(const void* kernel, void** arguments,
                                const cudaLaunchConfig_t& config) {
    kernel_ = nullptr;
    cudaError_t error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                             static_cast<int>(config.dynamicSmemBytes));
    if (error == cudaSuccess) error = cudaGetFuncBySymbol(&function_, kernel);
    if (error == cudaSuccess) error = cudaLaunchKernelExC(&config, kernel, arguments);
    context_ = current_context();
    if (error == cudaSuccess && context_ != no_context) kernel_ = kernel;
    return error;
  }

  /// `given` is that of an EarlyLaunch, with a grid of one dimension.
  bool launch_by_driver(void** arguments, const cudaLaunchConfig_t& given) const {
    static const auto launch_kernel =
        driver_function<PFN_cuLaunchKernelEx_v11060>("cuLaunchKernelEx");
    CUlaunchAttribute attributes[2]{};
    attributes[0].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[0].value.programmaticStreamSerializationAllowed = 1;
    attributes[1].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[1].value.clusterDim = {given.attrs[1].val.clusterDim.x, 1, 1};
    const CUlaunchConfig config{.gridDimX = given.gridDim.x,
                                .gridDimY = 1,
                                .gridDimZ = 1,
                                .blockDimX = given.blockDim.x,
                                .blockDimY = 1,
                                .blockDimZ = 1,
                                .sharedMemBytes = static_cast<unsigned>(given.dynamicSmemBytes),
                                .hStream = given.stream,
                                .attrs = attributes,
                                .numAttrs = given.numAttrs};
    return launch_kernel != nullptr &&
           launch_kernel(&config, function_, arguments, nullptr) == CUDA_SUCCESS;
  }

  const void* kernel_ = nullptr;
  ContextId context_ = 0;
  CUfunction function_ = nullptr;
};

}  // namespace wavetile::detail::sm90
