#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>
#include <wavetile/numeric/codes.hpp>
#include <wavetile/numeric/packed_pointer.hpp>
#include <wavetile/runtime/api.hpp>

namespace wavetile {

/// An array in device memory, freed with its owner. Throws std::runtime_error where it cannot
/// allocate or copy. It packs fp6 and fp4, which vectors on the host hold one to a byte.
template <class T>
class DeviceBuffer {
  static_assert(std::is_trivially_copyable_v<T>, "wavetile: a DeviceBuffer holds plain data");

 public:
  DeviceBuffer() = default;

  /// `size` elements, not initialised.
  explicit DeviceBuffer(std::size_t size) : size_(size) {
    if (size == 0) return;
    if (size > PTRDIFF_MAX / sizeof(T)) {
      throw std::runtime_error(
          detail::concat("DeviceBuffer: ", size, " elements exceed the address space"));
    }
    void* memory = nullptr;
    require(detail::runtime::allocate(&memory, bytes()), "allocating");
    data_ = memory;
  }

  /// A copy of `host`. Throws std::invalid_argument if its fp6 or fp4 are packed already.
  explicit DeviceBuffer(const std::vector<T>& host) : DeviceBuffer(host.size()) {
    if (size_ == 0) return;
    std::vector<T> packed;
    if constexpr (is_packed()) {
      packed.resize(bytes());
      for (std::size_t i = 0; i < size_; ++i) {
        if (host[i].bits() >> detail::bits_of<T> != 0) {
          throw std::invalid_argument(
              detail::concat("DeviceBuffer: element ", i, " has more bits than ",
                             name_of(detail::element_type_of<T>),
                             ". Bytes that are already packed go in a DeviceBuffer<std::uint8_t>"));
        }
        detail::store_element(packed.data(), static_cast<Index>(i), host[i]);
      }
    }
    const T* from = is_packed() ? packed.data() : host.data();
    require(detail::runtime::copy_to_device(data_, from, bytes()), "uploading");
  }

  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;

  DeviceBuffer(DeviceBuffer&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}

  DeviceBuffer& operator=(DeviceBuffer&& other) noexcept {
    DeviceBuffer taken(std::move(other));
    std::swap(data_, taken.data_);
    std::swap(size_, taken.size_);
    return *this;
  }

  ~DeviceBuffer() {
    if (data_ != nullptr) static_cast<void>(detail::runtime::release(data_));
  }

  /// A `T*`, or for fp6 and fp4 a PackedPointer.
  [[nodiscard]] detail::PointerTo<T> data() { return static_cast<detail::PointerTo<T>>(data_); }
  [[nodiscard]] detail::PointerTo<const T> data() const {
    return static_cast<detail::PointerTo<const T>>(data_);
  }
  [[nodiscard]] std::size_t size() const { return size_; }

  /// The contents, once earlier work on the default stream and on blocking streams is done.
  [[nodiscard]] std::vector<T> to_host() const {
    std::vector<T> host(size_);
    if (size_ != 0) require(detail::runtime::copy_to_host(host.data(), data_, bytes()), "reading");
    if constexpr (is_packed()) {
      // Backwards, each element lands on bytes that have already been read.
      for (std::size_t i = size_; i-- > 0;)
        host[i] = detail::load_element(host.data(), static_cast<Index>(i));
    }
    return host;
  }

 private:
  static constexpr bool is_packed() { return detail::is_packed_element<T>; }

  [[nodiscard]] std::size_t bytes() const {
    if constexpr (is_packed())
      return size_ / 8 * detail::bits_of<T> + (size_ % 8 * detail::bits_of<T> + 7) / 8;
    return size_ * sizeof(T);
  }

  void require(detail::runtime::Error error, const char* action) const {
    const Status status = detail::runtime::status_of(error, "");
    if (status.ok()) return;
    throw std::runtime_error(
        detail::concat("DeviceBuffer: ", action, " ", bytes(), " bytes", status.message()));
  }

  void* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace wavetile
