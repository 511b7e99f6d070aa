// A matrix, or a batch, in device memory whose surroundings are poisoned with NaNs, where its type
// has them.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>
#include <wavetile/problem/any_view.hpp>
#include <wavetile/reference/host_matrix.hpp>

namespace wavetile::test {

using Values = reference::detail::HostMatrix<double>;

/// In elements.
struct Placement {
  Index offset = 0;  ///< From a well-aligned address.
  Index padding = 0;
  Index gap = 0;  ///< Between the matrices of a batch.
  /// The first lines of all matrices come first, and then the second ones.
  bool is_interleaved = false;
};

class DeviceMatrix {
 public:
  /// `shape` gives the type, layout, extents and batch count. All elements start as poison. Without
  /// a guard the allocation ends with the last element, so that the simulator sees any read beyond
  /// it.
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
    Index place;  ///< In the mirror, which is all windows end to end.
  };

  /// Calls `use(matrix, line, start)` in order of the start, in bytes of the allocation.
  template <class Use>
  void for_each_line(Use use) const;
  /// Calls `use(value, line in the mirror, index in the line)` for each element.
  template <class Use>
  void for_each_element(Values& values, std::byte* mirror, Use use) const;
  template <class Convert>
  void store_each(Values& values, Convert convert);
  void upload(const std::vector<std::byte>& mirror);
  [[nodiscard]] Index place_of(Index byte) const;

  detail::AnyView view_;
  Index offset_;
  std::byte poison_;
  std::vector<Window> windows_;
  std::size_t mirror_bytes_ = 0;
  std::shared_ptr<std::byte> memory_;
};

}  // namespace wavetile::test
