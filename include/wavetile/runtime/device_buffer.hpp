#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>
#include <wavetile/runtime/api.hpp>

namespace wavetile {

/// An array in device memory, freed with its owner. Throws std::runtime_error where it cannot
/// allocate or copy.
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
    data_ = static_cast<T*>(memory);
  }

  /// A copy of `host`.
  explicit DeviceBuffer(const std::vector<T>& host) : DeviceBuffer(host.size()) {
    if (size_ == 0) return;
    require(detail::runtime::copy_to_device(data_, host.data(), bytes()), "uploading");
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

  [[nodiscard]] T* data() { return data_; }
  [[nodiscard]] const T* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  /// The contents, once earlier work on the default stream and on blocking streams is done.
  [[nodiscard]] std::vector<T> to_host() const {
    std::vector<T> host(size_);
    if (size_ != 0) require(detail::runtime::copy_to_host(host.data(), data_, bytes()), "reading");
    return host;
  }

 private:
  [[nodiscard]] std::size_t bytes() const { return size_ * sizeof(T); }

  void require(detail::runtime::Error error, const char* action) const {
    const Status status = detail::runtime::status_of(error, "");
    if (status.ok()) return;
    throw std::runtime_error(
        detail::concat("DeviceBuffer: ", action, " ", bytes(), " bytes", status.message()));
  }

  T* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace wavetile
