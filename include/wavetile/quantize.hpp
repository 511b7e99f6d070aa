// Between float, fp16 or bf16 and the narrow types with their scales, on the device or the host.
#pragma once

#include <wavetile/prerequisites.hpp>
// That comes first, so that its error is the only one.
#include <wavetile/dispatch/conversion.hpp>
#include <wavetile/numeric/scale_rule.hpp>
#include <wavetile/problem/scaled_views.hpp>
#include <wavetile/runtime/api.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile {

/// Set these by name. `dequantize` has no use for the rule, nor the host for the stream.
struct QuantizeOptions {
  ScaleRule rule = ScaleRule::automatic;
  Stream stream = nullptr;
};

/// Sets the scales of `target`, and its elements to those of `source` over their scales, rounded
/// to nearest even and saturated. Asynchronous on the stream.
template <class Source, class Target>
[[nodiscard]] Status quantize(const Source& source, const Target& target,
                              const QuantizeOptions& options = {}) noexcept {
  detail::convert::OnDevice device(options.stream, "quantize");
  return detail::quantize_with(device, source, target, options.rule);
}

/// Sets the elements of `target` to those of `source` times their scales. Asynchronous on the
/// stream.
template <class Source, class Target>
[[nodiscard]] Status dequantize(const Source& source, const Target& target,
                                const QuantizeOptions& options = {}) noexcept {
  detail::convert::OnDevice device(options.stream, "dequantize");
  return detail::dequantize_with(device, source, target);
}

/// Fills a view of `e8m0` or `e4m3` scales, rows by blocks, from the swizzled layout of cuBLAS,
/// PyTorch and FlashInfer. For those of a B, pass their transpose. The matrices of a batch follow
/// each other in `swizzled`. Asynchronous on the stream.
template <class Scales>
[[nodiscard]] Status unswizzle(const void* swizzled, const Scales& scales,
                               const QuantizeOptions& options = {}) noexcept {
  detail::convert::OnDevice device(options.stream, "unswizzle");
  return detail::unswizzle_with(device, swizzled, scales);
}

/// The same for views of host memory, with the same results.
namespace host {

template <class Source, class Target>
[[nodiscard]] Status quantize(const Source& source, const Target& target,
                              const QuantizeOptions& options = {}) noexcept {
  detail::convert::OnHost host;
  return detail::quantize_with(host, source, target, options.rule);
}

template <class Source, class Target>
[[nodiscard]] Status dequantize(const Source& source, const Target& target,
                                const QuantizeOptions& /*options*/ = {}) noexcept {
  detail::convert::OnHost host;
  return detail::dequantize_with(host, source, target);
}

template <class Scales>
[[nodiscard]] Status unswizzle(const void* swizzled, const Scales& scales,
                               const QuantizeOptions& /*options*/ = {}) noexcept {
  detail::convert::OnHost host;
  return detail::unswizzle_with(host, swizzled, scales);
}

}  // namespace host
}  // namespace wavetile
