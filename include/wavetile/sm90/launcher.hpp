// Launches one GEMM kernel, as cheaply as the host can.
#pragma once

#include <wavetile/runtime/api.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile::detail::sm90 {

/// The first launch in a context goes through the runtime, and lets the kernel take its shared
/// memory. Later ones go straight to the driver. One thread uses it.
class Launcher {
 public:
  Status launch(const void* kernel, void** arguments, const runtime::EarlyLaunch& how) {
    // Each source file has a copy of the kernel, but all share this launcher.
    const bool is_known = kernel == kernel_ && context_ == runtime::current_context();
    if (is_known && launch_by_driver(arguments, *how.config())) return {};
    // A launch that failed has done nothing, and the runtime tells best why.
    const cudaError_t error = launch_by_runtime(kernel, arguments, *how.config());
    if (error == cudaSuccess) return {};
    return runtime::status_of(is_stand_in(kernel) ? cudaErrorNoKernelImageForDevice : error,
                              "gemm");
  }

 private:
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
    context_ = runtime::current_context();
    if (error == cudaSuccess && context_ != runtime::no_context) kernel_ = kernel;
    return error;
  }

  /// `given` is that of an EarlyLaunch.
  bool launch_by_driver(void** arguments, const cudaLaunchConfig_t& given) const {
    static const auto launch_kernel =
        runtime::driver_function<PFN_cuLaunchKernelEx_v11060>("cuLaunchKernelEx");
    CUlaunchAttribute attributes[2]{};
    attributes[0].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[0].value.programmaticStreamSerializationAllowed = 1;
    attributes[1].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    const auto& cluster = given.attrs[1].val.clusterDim;
    attributes[1].value.clusterDim = {cluster.x, cluster.y, cluster.z};
    const CUlaunchConfig config{.gridDimX = given.gridDim.x,
                                .gridDimY = given.gridDim.y,
                                .gridDimZ = given.gridDim.z,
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
  runtime::Context context_ = 0;
  CUfunction function_ = nullptr;
};

}  // namespace wavetile::detail::sm90
