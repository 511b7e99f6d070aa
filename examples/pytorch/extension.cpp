// The C interface that wavetile_torch.py calls. It includes nothing of PyTorch, so one build serves
// every version of that, on ROCm or CUDA. Each function returns an error's message, or null.
#include <cstdint>
#include <string>
#include <torch_kernels.hpp>  // Written by wavetile_add_instances.

namespace wt = wavetile;

enum class Kind : std::int64_t { fp16, bf16, fp8, fp8_with_line_scales, mxfp8, mxfp4 };

struct Rows {
  void* data;
  wt::Index pitch;  ///< In elements.
};

/// y = x W^T, with a bias and a residual or else with scales.
struct Request {
  Kind kind;
  std::int64_t has_gelu;
  wt::Index m, n, k;
  Rows x, weight, y, bias, residual, x_scales, weight_scales;
  void* stream;
  const char* instance;  ///< Empty lets the registry choose.
  void* workspace;
  std::size_t workspace_bytes;
};

namespace {

wt::Registry& registry() {
  static wt::Registry kernels = torch_kernels::registry();
  return kernels;
}

template <class T>
auto rows_of(const Rows& rows, wt::Index count, wt::Index length) {
  return wt::row_major<T>(rows.data, count, length, rows.pitch);
}

template <class T, class Op>
wt::GemmCall fused_call(const Request& its, Op op) {
  const auto x = rows_of<T>(its.x, its.m, its.k);
  const auto weight = wt::transposed(rows_of<T>(its.weight, its.n, its.k));
  const auto y = rows_of<T>(its.y, its.m, its.n);
  const auto bias = wt::per_column<T>(its.bias.data);  // Null is absent.
  if (its.residual.data == nullptr) return {x, weight, y, wt::fuse(op, bias)};
  return {x, weight, y, wt::fuse(op, bias, rows_of<T>(its.residual, its.m, its.n))};
}

template <class T>
wt::GemmCall fused_call(const Request& its) {
  return its.has_gelu != 0 ? fused_call<T>(its, wt::Gelu{}) : fused_call<T>(its, wt::Add{});
}

/// `scaled(values, scales)` gives a matrix of rows by K its scales.
template <class T, class Scaled>
wt::GemmCall narrow_call(const Request& its, Scaled scaled) {
  return {scaled(rows_of<T>(its.x, its.m, its.k), its.x_scales),
          wt::transposed(scaled(rows_of<T>(its.weight, its.n, its.k), its.weight_scales)),
          rows_of<wt::bf16>(its.y, its.m, its.n)};
}

wt::GemmCall operands_of(const Request& its) {
  const auto with_one = [](auto values, const Rows& scale) {
    return wt::scaled(values, wt::scalar<float>(scale.data));
  };
  const auto with_lines = [](auto values, const Rows& scales) {
    return wt::scaled(values, wt::per_row<float>(scales.data));
  };
  const auto with_blocks = [](auto values, const Rows& scales) {
    return wt::mx(values, rows_of<wt::e8m0>(scales, values.rows, (values.columns + 31) / 32));
  };
  switch (its.kind) {
    case Kind::fp16: return fused_call<wt::fp16>(its);
    case Kind::bf16: return fused_call<wt::bf16>(its);
    case Kind::fp8: return narrow_call<wt::e4m3>(its, with_one);
    case Kind::fp8_with_line_scales: return narrow_call<wt::e4m3>(its, with_lines);
    case Kind::mxfp8: return narrow_call<wt::e4m3>(its, with_blocks);
    case Kind::mxfp4: break;
  }
  return narrow_call<wt::e2m1>(its, with_blocks);
}

const char* message_of(const wt::Status& status) {
  thread_local std::string message;
  message = status.message();
  return status.ok() ? nullptr : message.c_str();
}

/// Returns the message of `use(instance, call)`, for the instance that the request comes to.
template <class Use>
const char* with_instance(const Request& request, Use use) {
  wt::GemmCall call = operands_of(request);
  call.options = {.stream = static_cast<wt::Stream>(request.stream),
                  .workspace = {request.workspace, request.workspace_bytes}};
  if (*request.instance != '\0') {
    const wt::Instance* const named = registry().find(request.instance);
    return named == nullptr ? "there is no instance of this name" : message_of(use(*named, call));
  }
  const wt::Selection selection = registry().select(call);
  call.options.split_k = selection.split_k;
  return message_of(selection.status.ok() ? use(*selection.instance, call) : selection.status);
}

}  // namespace

extern "C" {

/// Null past the last.
const char* wavetile_instance(std::size_t index) {
  return index < registry().instances().size() ? registry().instances()[index].name().c_str()
                                               : nullptr;
}

const char* wavetile_load_table(const char* path) {
  return message_of(registry().load_table(path));
}

/// Fills in the name of the instance, and the size of the workspace that it needs.
const char* wavetile_select(const Request* request, const char** name, std::size_t* bytes) {
  return with_instance(*request, [&](const wt::Instance& instance, const wt::GemmCall& call) {
    *name = instance.name().c_str();
    *bytes = instance.kernel_info(call).workspace_bytes;
    return instance.supports(call);
  });
}

const char* wavetile_run(const Request* request) {
  return with_instance(*request, [](const wt::Instance& instance, const wt::GemmCall& call) {
    return instance.run(call);
  });
}

const char* wavetile_profile(const Request* request, double* microseconds) {
  return with_instance(*request, [&](const wt::Instance& instance, const wt::GemmCall& call) {
    const wt::Timing timing = instance.profile(call);
    *microseconds = timing.microseconds;
    return timing.status;
  });
}

}  // extern "C"
