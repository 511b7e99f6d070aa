// A matrix in device memory whose surroundings are poisoned with NaNs, where its type has them.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>
#include <wavetile/core/any_view.hpp>
#include <wavetile/reference/host_matrix.hpp>

namespace wavetile::test {

using Values = reference::detail::HostMatrix<double>;

/// In elements.
struct Placement {
  Index offset = 0;  ///< From a well-aligned address.
  Index padding = 0;
};

class DeviceMatrix {
 public:
  /// `shape` gives the type, layout and extents. All elements start as poison. Without a guard the
  /// allocation ends with the last element, so that the simulator sees any read beyond it.
  DeviceMatrix(const detail::AnyView& shape, Placement placement, bool has_guard);

  [[nodiscard]] const detail::AnyView& view() const { return view_; }

  /// Rounds the values to the matrix's type, in place, and stores them.
  void store(Values& values);
  /// The same, given the codes of the elements.
  void store_codes(Values& codes);
  void poison();

  [[nodiscard]] Values load() const;
  [[nodiscard]] bool is_padding_intact() const;

  /// Every byte in and near the matrix.
  [[nodiscard]] std::vector<std::byte> bytes() const;

 private:
  /// A run of the allocation, in bytes. Padding of gigabytes is mirrored only near its ends.
  struct Window {
    Index start;
    Index length;
  };

  template <class Convert>
  void store_each(Values& values, Convert convert);
  void upload(const std::vector<std::byte>& mirror);
  /// The matrix, as it lies in the windows once they are put end to end.
  [[nodiscard]] detail::AnyView view_in(const std::byte* mirror) const;

  detail::AnyView view_;
  Index offset_;
  std::byte poison_;
  Index mirror_pitch_;
  std::vector<Window> windows_;
  std::size_t mirror_bytes_ = 0;
  std::shared_ptr<std::byte> memory_;
};

}  // namespace wavetile::test
