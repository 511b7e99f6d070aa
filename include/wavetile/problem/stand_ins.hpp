// The host cannot read the addresses of a `pointer_batch`. So it checks and plans the call with a
// *stand-in*: a strided batch at an address that no memory has, whose top byte is its number.
#pragma once

#include <cstdint>
#include <wavetile/problem/check_reach.hpp>
#include <wavetile/problem/map_views.hpp>

namespace wavetile::detail {

template <class View>
inline constexpr int pointer_batches_in = 0;
template <template <class...> class Wrapping, class... Parts>
inline constexpr int pointer_batches_in<Wrapping<Parts...>> =
    is_pointer_batch<Wrapping<Parts...>>
        ? 1
        : (is_gated_view<Wrapping<Parts...>> ? 2 : 1) * (0 + ... + pointer_batches_in<Parts>);
template <class View, int Rows, int Columns>
inline constexpr int pointer_batches_in<BlockGrid<View, Rows, Columns>> = pointer_batches_in<View>;

template <class View, int Size, class Zeros>
inline constexpr int pointer_batches_in<GroupGrid<View, Size, Zeros>> =
    pointer_batches_in<View> + pointer_batches_in<Zeros>;

/// For a call with up to `Count` arrays of pointers.
template <int Count>
struct StandIns {
  static constexpr int number_shift = 56;

  struct Pointers {
    const void* const* array;
    /// From one matrix of the stand-in to the next, or 0 if one serves all.
    Index stride_bytes;
  };

  /// Views that share an array share a stand-in, so that the checks see them overlap.
  Array<Pointers, Count> each{};
  /// With this they are off the grid of dwords, where their type allows.
  bool are_unaligned = false;

  /// `argument`, with stand-ins for its pointer batches.
  template <class Argument>
  auto put_into(const Argument& argument) {
    return map_views(argument, 0, 0, [&]<class View>(const View& given, Index /*m*/, Index /*n*/) {
      auto view = plain_view(given);
      if constexpr (is_pointer_batch<View>) {
        using T = typename View::Element;
        view.data = static_cast<decltype(view.data)>(place(view.batch, bits_of<T>));
      }
      return view;
    });
  }

  /// How far a stand-in of elements of `size` bytes is off the grid.
  [[nodiscard]] WAVETILE_HOST_DEVICE int misalignment(int size) const {
    return are_unaligned ? size % 4 : 0;
  }

 private:
  /// Gives the batch its stride, and returns its address. That of a null array is null too.
  void* place(Batch& batch, int bits) {
    if (batch.pointers == nullptr) return nullptr;
    // Whole elements of every type, and all of the batch within 2^50 bytes.
    const Index stride_bytes =
        batch.count > 1 ? Index{3} << max(__builtin_clzll(batch.count) - 16, 4) : 0;
    batch.stride = stride_bytes * 8 / bits;
    int number = 0;
    while (each[number].array != nullptr &&
           (each[number].array != batch.pointers || each[number].stride_bytes != stride_bytes))
      ++number;
    each[number] = {batch.pointers, stride_bytes};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<void*>(((std::uintptr_t{1} + number) << number_shift) +
                                   misalignment(ceil_div(bits, 8)));
  }
};

template <class... Arguments>
using StandInsFor = StandIns<max(pointer_batches_in<Tuple<Arguments...>>, 1)>;

/// What the checks of a call with stand-ins cannot see.
inline Status check_pointer_arrays(ListOf<NamedView> all, bool are_read, Stream stream) {
  for (const auto& [name, view, is_output] : all) {
    if (view.batch.inner != 0) {
      return failure(StatusCode::invalid_batch, name,
                     ": a batch of two levels cannot be beside a pointer_batch");
    }
    if (!are_read || view.batch.pointers == nullptr || view.batch.count <= 0) continue;
    if (!is_aligned(view.batch.pointers, sizeof(void*)))
      return failure(StatusCode::invalid_pointer, name, ": its array of pointers is not aligned");
    Status status = check_reach(name.with("'s array of pointers"),
                                any_view(scalar<e8m0>(view.batch.pointers), 1, 1), stream);
    if (!status.ok()) return status;
  }
  return {};
}

}  // namespace wavetile::detail
