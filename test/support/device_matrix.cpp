#include "device_matrix.hpp"

#include <algorithm>

#include "backend.hpp"

namespace wavetile::test {
namespace {

using detail::AnyView;

constexpr std::byte poison_byte{0xff};
constexpr Index margin = 512;

}  // namespace

DeviceMatrix::DeviceMatrix(const AnyView& shape, Placement placement, bool has_guard)
    : view_(shape), offset_(placement.offset + (has_guard ? margin : 0)) {
  const Index length = view_.line_length();
  const Index padding = view_.is_broadcast ? 0 : placement.padding;
  view_.ld = length + padding;
  mirror_ld_ = length + std::min(padding, 2 * margin);
  const Index span = view_.is_empty() ? 0 : (view_.lines() - 1) * view_.ld + length;
  const Index total = std::max<Index>(offset_ + span + (has_guard ? margin : 0), 1);

  Index start = 0;
  for (Index line = 1; mirror_ld_ < view_.ld && line < view_.lines() && length > 0; ++line) {
    windows_.push_back({start, offset_ + (line - 1) * view_.ld + length + margin - start});
    start = offset_ + line * view_.ld - margin;
  }
  windows_.push_back({start, total - start});

  const Index size = size_of(view_.type);
  for (const Window& window : windows_) mirror_bytes_ += window.length * size;
  memory_ = backend::allocate(total * size);
  view_.data = memory_.get() + offset_ * size;
  poison();
}

void DeviceMatrix::poison() { upload(std::vector(mirror_bytes_, poison_byte)); }

void DeviceMatrix::store(Values& values) {
  std::vector mirror(mirror_bytes_, poison_byte);
  const AnyView host = view_in(mirror.data());
  visit_type(view_.type, [&]<class T>(T) {
    T* data = reinterpret_cast<T*>(mirror.data()) + offset_;
    for (Index row = 0; row < host.rows; ++row) {
      for (Index column = 0; column < host.columns; ++column) {
        const auto rounded = static_cast<T>(static_cast<float>(values(row, column)));
        data[row * host.row_stride() + column * host.column_stride()] = rounded;
        values(row, column) = static_cast<float>(rounded);
      }
    }
  });
  upload(mirror);
}

Values DeviceMatrix::load() const {
  const std::vector<std::byte> mirror = bytes();
  return reference::detail::widen(view_in(mirror.data()));
}

bool DeviceMatrix::is_padding_intact() const {
  std::vector<std::byte> mirror = bytes();
  const Index size = size_of(view_.type);
  for (Index line = 0; line < view_.lines() && !view_.is_empty(); ++line) {
    std::fill_n(mirror.begin() + (offset_ + line * mirror_ld_) * size, view_.line_length() * size,
                poison_byte);
  }
  return std::ranges::all_of(mirror, [](std::byte byte) { return byte == poison_byte; });
}

std::vector<std::byte> DeviceMatrix::bytes() const {
  std::vector<std::byte> mirror(mirror_bytes_);
  const Index size = size_of(view_.type);
  std::byte* to = mirror.data();
  for (const auto [start, length] : windows_) {
    backend::download(to, memory_.get() + start * size, length * size);
    to += length * size;
  }
  return mirror;
}

void DeviceMatrix::upload(const std::vector<std::byte>& mirror) {
  const Index size = size_of(view_.type);
  const std::byte* from = mirror.data();
  for (const auto [start, length] : windows_) {
    backend::upload(memory_.get() + start * size, from, length * size);
    from += length * size;
  }
}

AnyView DeviceMatrix::view_in(const std::byte* mirror) const {
  AnyView host = view_;
  host.data = mirror + offset_ * size_of(view_.type);
  host.ld = mirror_ld_;
  return host;
}

}  // namespace wavetile::test
