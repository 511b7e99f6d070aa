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

template <class Use>
void DeviceMatrix::for_each_line(Use use) const {
  if (view_.is_empty()) return;
  const Index stride = bytes_in(view_.batch.stride, view_.type);
  const Index pitch = view_.pitch_bytes();
  const bool is_interleaved = stride < pitch;
  for (Index outer = 0; outer < (is_interleaved ? view_.lines() : view_.batch.count); ++outer) {
    for (Index inner = 0; inner < (is_interleaved ? view_.batch.count : view_.lines()); ++inner) {
      const Index matrix = is_interleaved ? inner : outer;
      const Index line = is_interleaved ? outer : inner;
      use(matrix, line, offset_ + matrix * stride + line * pitch);
    }
  }
}

template <class Use>
void DeviceMatrix::for_each_element(Values& values, std::byte* mirror, Use use) const {
  visit_type(view_.type, [&]<class T>(T) {
    for_each_line([&](Index matrix, Index line, Index start) {
      T* data = reinterpret_cast<T*>(mirror + place_of(start));  // NOLINT(misc-const-correctness)
      for (Index i = 0; i < view_.line_length(); ++i) {
        use(view_.is_row_major() ? values(line, i, matrix) : values(i, line, matrix), data, i);
      }
    });
  });
}

DeviceMatrix::DeviceMatrix(const AnyView& shape, Placement placement, bool has_guard)
    : view_(shape),
      offset_(bytes_in(placement.offset, shape.type) + (has_guard ? margin : 0)),
      poison_(is_fnuz(shape.type) ? std::byte{0x80} : std::byte{0xff}) {
  const auto whole_bytes = [&](Index count) {
    return detail::round_up(count, byte_group(view_.type));
  };
  const Index padding = view_.is_broadcast ? 0 : placement.padding;
  if (placement.is_interleaved && !view_.is_broadcast) {
    view_.batch.stride = whole_bytes(view_.line_length() + placement.gap);
    view_.ld = whole_bytes(view_.batch.count * view_.batch.stride + padding);
  } else {
    view_.ld = whole_bytes(view_.line_length() + padding);
    view_.batch.stride = whole_bytes(view_.lines() * view_.ld + placement.gap);
  }

  Index start = 0;
  Index end = offset_;
  const auto close_window = [&](Index at) {
    windows_.push_back({start, at - start, static_cast<Index>(mirror_bytes_)});
    mirror_bytes_ += at - start;
  };
  const Index length = view_.line_bytes();
  for_each_line([&](Index /*matrix*/, Index /*line*/, Index first) {
    if (first - end > 2 * margin) {
      close_window(end + margin);
      start = first - margin;
    }
    end = first + length;
  });
  const Index total = std::max<Index>(end + (has_guard ? margin : 0), 1);
  close_window(total);

  memory_ = backend::allocate(total);
  view_.data = memory_.get() + offset_;
  poison();
}

void DeviceMatrix::poison() { upload(std::vector(mirror_bytes_, poison_)); }

template <class Convert>
void DeviceMatrix::store_each(Values& values, Convert convert) {
  std::vector mirror(mirror_bytes_, poison_);
  for_each_element(values, mirror.data(), [&]<class T>(double& value, T* line, Index index) {
    const T element = convert(T{}, value);
    detail::store_element(line, index, element);
    value = static_cast<float>(element);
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
  std::vector<std::byte> mirror = bytes();
  Values values(view_.rows, view_.columns, 0, view_.batch.count);
  for_each_element(values, mirror.data(), []<class T>(double& value, const T* line, Index index) {
    value = static_cast<float>(detail::load_element(line, index));
  });
  return values;
}

bool DeviceMatrix::is_padding_intact() const {
  std::vector<std::byte> mirror = bytes();
  const Index line_bits = view_.line_length() * bit_width(view_.type);
  for_each_line([&](Index /*matrix*/, Index /*line*/, Index start) {
    const auto end = std::fill_n(mirror.begin() + place_of(start), line_bits / 8, poison_);
    if (line_bits % 8 != 0) *end |= static_cast<std::byte>((1 << line_bits % 8) - 1);
  });
  return std::ranges::all_of(mirror, [&](std::byte byte) { return byte == poison_; });
}

std::vector<std::byte> DeviceMatrix::bytes() const {
  std::vector<std::byte> mirror(mirror_bytes_);
  for (const auto [start, length, place] : windows_) {
    backend::download(mirror.data() + place, memory_.get() + start, length);
  }
  return mirror;
}

void DeviceMatrix::upload(const std::vector<std::byte>& mirror) {
  for (const auto [start, length, place] : windows_) {
    backend::upload(memory_.get() + start, mirror.data() + place, length);
  }
}

Index DeviceMatrix::place_of(Index byte) const {
  if (windows_.size() == 1) return byte;
  const Window& window = *(std::ranges::upper_bound(windows_, byte, {}, &Window::start) - 1);
  return window.place + byte - window.start;
}

}  // namespace wavetile::test
