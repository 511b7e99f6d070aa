// The C++ side of _call.py. A generated source is one expression, made of the members of a Call.
// It uses only the C interface of TVM FFI, and nothing of PyTorch.
#pragma once

#include <tvm/ffi/extra/c_env_api.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <wavetile/gemm.hpp>

#ifdef WAVETILE_SIMULATOR
#include "simulator.hpp"
#else
#include "gpu.hpp"
#endif

namespace wavetile_torch {

namespace wt = wavetile;

enum class Purpose : std::int64_t { run, check, time };

/// What may differ between the calls of one kernel. A Geometry for each tensor follows it.
struct Settings {
  double alpha, limit, offset;
  std::int64_t is_interleaved, top_k, split_k;
  Purpose purpose;
};

/// In elements.
struct Geometry {
  wt::Index rows, columns, ld, count, stride, outer_count, outer_stride;
};

class Call {
 public:
  /// Takes the bytes of the settings, and then the tensors. Returns 0, or -1 with an error raised.
  static int serve(const TVMFFIAny* arguments, int count, TVMFFIAny* result,
                   wt::Status (*enqueue)(Call&)) {
    Call call(arguments, count);
    wt::Status status = call.access_.begin({call.tensors_, static_cast<std::size_t>(count - 1)});
    if (status.ok()) status = enqueue(call);
    if (!status.ok()) {
      TVMFFIErrorSetRaisedFromCStr(exception_for(status.code()), status.message().c_str());
      return -1;
    }
    call.access_.end();
    result->type_index = kTVMFFIFloat;
    result->v_float64 = call.microseconds_;
    return 0;
  }

  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  ~Call() {
    if (workspace_ != nullptr) TVMFFIObjectDecRef(workspace_);
  }

  // Views of tensor `i`, which is written unless `T` is const.

  template <class T>
  auto row_major(int i) {
    const Geometry its = geometry(i);
    return batch_of(wt::row_major<T>(address<T>(i), its.rows, its.columns, its.ld), its);
  }

  template <class T>
  auto col_major(int i) {
    const Geometry its = geometry(i);
    return batch_of(wt::col_major<T>(address<T>(i), its.rows, its.columns, its.ld), its);
  }

  template <class T>
  auto per_row(int i) {
    return batch_of(wt::per_row<T>(address<T>(i)), geometry(i));
  }

  template <class T>
  auto per_column(int i) {
    return batch_of(wt::per_column<T>(address<T>(i)), geometry(i));
  }

  template <class T>
  auto scalar(int i) {
    return wt::scalar<T>(address<T>(i));
  }

  template <class T>
  T* pointer(int i) {
    return static_cast<T*>(address<T>(i));
  }

  /// For a B that _prepacking.py has put in the order of `prepack`.
  template <class B>
  static wt::detail::InBands<B> prepacked(const B& b) {
    return {b};
  }

  [[nodiscard]] wt::Index length(int i) const { return geometry(i).columns; }
  [[nodiscard]] wt::Index top_k() const { return settings_.top_k; }
  [[nodiscard]] wt::Stream stream() const { return options_.stream; }

  [[nodiscard]] wt::Gate gate() const {
    return settings_.is_interleaved != 0 ? wt::Gate::interleaved : wt::Gate::halves;
  }

  [[nodiscard]] wt::SwiGlu swiglu() const {
    return {static_cast<float>(settings_.alpha), static_cast<float>(settings_.limit),
            static_cast<float>(settings_.offset)};
  }

  // The library's calls, with a workspace from PyTorch's allocator. The names that follow are found
  // through their arguments, so that a source includes only the headers that it needs.

  template <class... Arguments>
  wt::Status run_gemm(const Arguments&... all) {
    return reserve(workspace_size(all..., options_)) ? gemm(all..., options_) : no_memory();
  }

  template <class... Arguments>
  wt::Status run_groups(const Arguments&... all) {
    return reserve(workspace_size(all..., options_)) ? grouped_gemm(all..., options_) : no_memory();
  }

  template <class... Arguments>
  wt::Status run_moe(const Arguments&... all) {
    return reserve(workspace_size(all..., options_)) ? moe(all..., options_) : no_memory();
  }

  template <class Instance, class GemmCall>
  wt::Status run_instance(const Instance& instance, GemmCall call) {
    call.options = options_;
    if (settings_.purpose == Purpose::check) return instance.supports(call);
    if (!reserve(instance.kernel_info(call).workspace_bytes)) return no_memory();
    call.options = options_;
    if (settings_.purpose == Purpose::run) return instance.run(call);
    const auto timing = instance.profile(call);
    microseconds_ = timing.microseconds;
    return timing.status;
  }

 private:
  static constexpr int most_tensors = 24;

  Call(const TVMFFIAny* arguments, int count)
      : bytes_(TVMFFIBytesGetByteArrayPtr(arguments[0].v_obj)->data) {
    std::memcpy(&settings_, bytes_, sizeof settings_);
    for (int i = 1; i < count; ++i)
      tensors_[i - 1] = TVMFFITensorGetDLTensorPtr(arguments[i].v_obj);
    const DLDevice device = tensors_[0]->device;
    options_.stream =
        static_cast<wt::Stream>(TVMFFIEnvGetStream(device.device_type, device.device_id));
    options_.split_k = static_cast<int>(settings_.split_k);
  }

  static const char* exception_for(wt::StatusCode code) {
    switch (code) {
      case wt::StatusCode::invalid_extent:
      case wt::StatusCode::too_large: return "ValueError";
      case wt::StatusCode::unsupported_policy:
      case wt::StatusCode::unsupported_problem: return "WavetileRefusal";
      default: return "RuntimeError";
    }
  }

  static wt::Status no_memory() {
    return {wt::StatusCode::runtime_error, "workspace: out of memory"};
  }

  template <class View>
  static View batch_of(const View& view, const Geometry& its) {
    return wt::batched(wt::batched(view, its.count, its.stride), its.outer_count, its.outer_stride);
  }

  [[nodiscard]] Geometry geometry(int i) const {
    Geometry its{};
    std::memcpy(&its, bytes_ + sizeof(Settings) + i * sizeof its, sizeof its);
    return its;
  }

  template <class T>
  std::conditional_t<std::is_const_v<T>, const void*, void*> address(int i) {
    return access_.address(*tensors_[i], !std::is_const_v<T>);
  }

  /// The allocator hands the memory on in stream order, so it may be freed right after the launch.
  bool reserve(std::size_t bytes) {
    if (bytes == 0) return true;
    auto size = static_cast<std::int64_t>(bytes);
    DLTensor wanted{nullptr, tensors_[0]->device, 1, {kDLUInt, 8, 1}, &size, nullptr, 0};
    if (TVMFFIEnvTensorAlloc(&wanted, &workspace_) != 0) return false;
    options_.workspace = {access_.scratch(*TVMFFITensorGetDLTensorPtr(workspace_)), bytes};
    return options_.workspace.pointer != nullptr;
  }

  const char* bytes_;
  Settings settings_{};
  const DLTensor* tensors_[most_tensors]{};
  DeviceAccess access_;
  wt::Options options_{};
  TVMFFIObjectHandle workspace_ = nullptr;
  double microseconds_ = 0;
};

}  // namespace wavetile_torch
