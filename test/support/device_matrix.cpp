#include "device_matrix.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend.hpp"

namespace wavetile::test {
namespace {

using detail::AnyView;

constexpr Index margin = 1024;

/// The fewest elements that are whole bytes.
Index byte_group(detail::ElementType type) {
  return is_packed(type) ? 8 / std::gcd(bit_width(type), 8) : 1;
}

}  // namespace

DeviceMatrix::DeviceMatrix(const AnyView& shape, Placement placement, bool has_guard)
    : view_(shape),
      offset_(bytes_in(placement.offset, shape.type) + (has_guard ? margin : 0)),
      poison_(is_fnuz(shape.type) ? std::byte{0x80} : std::byte{0xff}) {
  const Index padding = view_.is_broadcast ? 0 : placement.padding;
  view_.ld = detail::round_up(view_.line_length() + padding, byte_group(view_.type));
  const Index length = view_.line_bytes();
  const Index pitch = view_.pitch_bytes();
  // Twelve bytes are a whole number of elements of every type.
  mirror_pitch_ = std::min(pitch, detail::round_up(length + 2 * margin, 12));
  const Index span = view_.is_empty() ? 0 : (view_.lines() - 1) * pitch + length;
  const Index total = std::max<Index>(offset_ + span + (has_guard ? margin : 0), 1);

  Index start = 0;
  for (Index line = 1; mirror_pitch_ < pitch && line < view_.lines() && length > 0; ++line) {
    windows_.push_back({start, offset_ + (line - 1) * pitch + mirror_pitch_ - margin - start});
    start = offset_ + line * pitch - margin;
  }
  windows_.push_back({start, total - start});

  for (const Window& window : windows_) mirror_bytes_ += window.length;
  memory_ = backend::allocate(total);
  view_.data = memory_.get() + offset_;
  poison();
}

void DeviceMatrix::poison() { upload(std::vector(mirror_bytes_, poison_)); }

template <class Convert>
void DeviceMatrix::store_each(Values& values, Convert convert) {
  std::vector mirror(mirror_bytes_, poison_);
  const AnyView host = view_in(mirror.data());
  visit_type(view_.type, [&]<class T>(T) {
    T* data = reinterpret_cast<T*>(mirror.data() + offset_);
    for (Index row = 0; row < host.rows; ++row) {
      for (Index column = 0; column < host.columns; ++column) {
        const T element = convert(T{}, values(row, column));
        detail::store_element(data, row * host.row_stride() + column * host.column_stride(),
                              element);
        values(row, column) = static_cast<float>(element);
      }
    }
  });
  upload(mirror);
}

void DeviceMatrix::store(Values& values) {
  store_each(values, []<class T>(T, double value) {
    if constexpr (std::is_same_v<T, e5m2>) {
      if (std::isinf(value)) return T(static_cast<float>(value), Saturation::none);
    }
    return static_cast<T>(static_cast<float>(value));
  });
}

void DeviceMatrix::store_codes(Values& codes) {
  store_each(codes, []<class T>(T, double code) {
    return detail::from_code<T>(static_cast<std::uint32_t>(code));
  });
}

Values DeviceMatrix::load() const {
  const std::vector<std::byte> mirror = bytes();
  return reference::detail::widen(view_in(mirror.data()));
}

bool DeviceMatrix::is_padding_intact() const {
  std::vector<std::byte> mirror = bytes();
  const Index line_bits = view_.line_length() * bit_width(view_.type);
  for (Index line = 0; line < view_.lines() && !view_.is_empty(); ++line) {
    const auto end =
        std::fill_n(mirror.begin() + offset_ + line * mirror_pitch_, line_bits / 8, poison_);
    if (line_bits % 8 != 0) *end |= static_cast<std::byte>((1 << line_bits % 8) - 1);
  }
  return std::ranges::all_of(mirror, [&](std::byte byte) { return byte == poison_; });
}

std::vector<std::byte> DeviceMatrix::bytes() const {
  std::vector<std::byte> mirror(mirror_bytes_);
  std::byte* to = mirror.data();
  for (const auto [start, length] : windows_) {
    backend::download(to, memory_.get() + start, length);
    to += length;
  }
  return mirror;
}

void DeviceMatrix::upload(const std::vector<std::byte>& mirror) {
  const std::byte* from = mirror.data();
  for (const auto [start, length] : windows_) {
    backend::upload(memory_.get() + start, from, length);
    from += length;
  }
}

AnyView DeviceMatrix::view_in(const std::byte* mirror) const {
  AnyView host = view_;
  host.data = mirror + offset_;
  host.ld = mirror_pitch_ * 8 / bit_width(view_.type);
  return host;
}

}  // namespace wavetile::test
