// Constant weights, copied once into the order that the device reads fastest.
#pragma once

#include <wavetile/prerequisites.hpp>
// That comes first, so that its error is the only one.
#include <wavetile/dispatch/prepacking.hpp>
#include <wavetile/problem/stand_ins.hpp>
#include <wavetile/quantize.hpp>
#include <wavetile/runtime/shared.hpp>

namespace wavetile {

/// What `prepack` returns. Copies of it share their memory, which is freed with the last of them.
template <class View>
class Prepacked : public detail::InBands<View> {
 public:
  Prepacked() = default;

  Prepacked(const View& view, detail::Prepacking::Buffers buffers)
      : detail::InBands<View>{view}, buffers_(std::move(buffers)) {}

 private:
  detail::Shared<detail::Prepacking::Buffers> buffers_;
};

/// A copy of B with its scales, on the current device, which serves as the B of any call. It waits
/// for the stream, so the original may then be freed. Throws std::invalid_argument for a wrong
/// view, and std::runtime_error where it cannot allocate or copy.
template <class B>
[[nodiscard]] auto prepack(const B& b, Stream stream = nullptr) {
  constexpr bool is_in_memory = detail::AnyMatrix<detail::ValuesOf<detail::Unwrapped<B>>> &&
                                detail::pointer_batches_in<B> == 0 &&
                                !detail::is_gathered_view<B> && !detail::is_output_view<B>;
  static_assert(
      is_in_memory,
      "wavetile: prepack takes a matrix, which may be scaled, gated or batched by strides");
  if constexpr (is_in_memory) {
    detail::Prepacking prepacking(detail::convert::Reordering::prepack, stream);
    const auto view = prepacking.copy(b);
    return Prepacked(view, prepacking.finish());
  } else {
    return detail::Mistaken{};
  }
}

namespace detail {

/// Returns `use(view)` for B, or if it is prepacked for a plain copy, which lasts as long.
template <class B, class Use>
auto with_plain(const B& b, [[maybe_unused]] Stream stream, Use use) {
  if constexpr (is_prepacked_view<B>) {
    Prepacking unpacking(convert::Reordering::unpack, stream);
    const auto view = unpacking.copy(b.in_bands);
    const Prepacking::Buffers buffers = unpacking.finish();
    return use(view);
  } else {
    return use(b);
  }
}

}  // namespace detail

/// As for the view that was prepacked, but it waits for the stream.
template <class View, class Target>
[[nodiscard]] Status dequantize(const Prepacked<View>& source, const Target& target,
                                const QuantizeOptions& options = {}) noexcept {
  try {
    return detail::with_plain(source, options.stream, [&](const auto& plain) {
      const Status status = dequantize(plain, target, options);
      return status.ok() ? synchronize(options.stream) : status;
    });
  } catch (const std::exception& error) {
    return detail::failure(StatusCode::runtime_error, error.what());
  }
}

}  // namespace wavetile
