// One FP6 or FP4 object takes a byte, so a plain pointer cannot step through packed ones.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <wavetile/numeric/element.hpp>
#include <wavetile/numeric/misuse.hpp>

namespace wavetile {

/// The address of packed FP6, FP4 or 4-bit integers, as views and DeviceBuffer hold it. It moves by
/// elements, and throws std::invalid_argument where that is no whole number of bytes.
template <class T>
class PackedPointer {
  template <class U>
  using Qualified = std::conditional_t<std::is_const_v<T>, const U, U>;

 public:
  PackedPointer() = default;
  WAVETILE_HOST_DEVICE constexpr PackedPointer(std::nullptr_t) {}
  WAVETILE_HOST_DEVICE constexpr explicit PackedPointer(Qualified<void>* packed)
      : address_(packed) {}

  template <class U>
    requires std::is_same_v<const U, const T>
  PackedPointer(U* /*unpacked*/) {
    static_assert(sizeof(U) == 0,
                  "wavetile: a plain FP6 or FP4 pointer has one element in each byte, so view a "
                  "DeviceBuffer's data(), or packed bytes as in row_major<e2m1>(bytes, m, k)");
  }

  template <class Mutable>
    requires std::is_same_v<const Mutable, T> && (!std::is_const_v<Mutable>)
  WAVETILE_HOST_DEVICE constexpr PackedPointer(PackedPointer<Mutable> other) : address_(other) {}

  WAVETILE_HOST_DEVICE constexpr operator Qualified<void>*() const { return address_; }

  [[nodiscard]] WAVETILE_HOST_DEVICE Qualified<std::uint8_t>* bytes() const {
    return static_cast<Qualified<std::uint8_t>*>(address_);
  }

  WAVETILE_HOST_DEVICE PackedPointer& operator+=(Index elements) {
    if (elements % 8 * bits % 8 != 0) {
      detail::refuse_misuse(
          "wavetile: a pointer to packed elements moves by whole bytes, which hold 2 of FP4, or 4 "
          "of FP6 in three");
    }
    address_ = bytes() + elements * bits / 8;
    return *this;
  }

  WAVETILE_HOST_DEVICE PackedPointer& operator-=(Index elements) { return *this += -elements; }

  WAVETILE_HOST_DEVICE PackedPointer operator+(Index elements) const {
    return PackedPointer(*this) += elements;
  }

  WAVETILE_HOST_DEVICE PackedPointer operator-(Index elements) const { return *this + -elements; }

 private:
  static constexpr int bits = detail::bits_of<T>;

  Qualified<void>* address_ = nullptr;
};

namespace detail {

template <class T>
inline constexpr bool is_packed_element = false;
template <ElementType Type>
inline constexpr bool is_packed_element<Minifloat<Type>> = is_packed(Type);
template <ElementType Type>
inline constexpr bool is_packed_element<Nibble<Type>> = true;

/// Either kind can be cast from a `void*`, and converts to one.
template <class T>
using PointerTo =
    std::conditional_t<is_packed_element<std::remove_const_t<T>>, PackedPointer<T>, T*>;

template <class Pointer>
struct PointerTraits {
  using Pointee = std::remove_pointer_t<Pointer>;
};

template <class T>
struct PointerTraits<PackedPointer<T>> {
  using Pointee = T;
};

template <class Pointer>
using PointeeOf = typename PointerTraits<Pointer>::Pointee;

}  // namespace detail
}  // namespace wavetile
