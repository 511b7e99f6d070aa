// The steps around the products of experts in training: from tokens to rows that are sorted by
// expert, and back. `places` has the row of each slot, or -1. An empty view is one left out.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/moe.hpp>

namespace wavetile_torch {
namespace detail {

using namespace wavetile::detail;
using wavetile::Index;

template <class T>
using Rows = wavetile::MatrixView<T, wavetile::Layout::row_major>;

template <class T>
convert::Strided<T> strided(const Rows<T>& view) {
  AnyView any = any_view(view);
  if (any.is_empty()) any.data = nullptr;
  return convert::Strided<T>::of(any);
}

/// Each wave takes one slot. Runs that are not `Whole` have a kernel of their own, as they take
/// twice the registers.
template <class T, bool Whole>
struct Spreading {
  static constexpr int in_flight = Whole ? 4 : 1;
  static constexpr Index step = Index{Wave::size} * convert::run_length;

  convert::Strided<const T> tokens;
  convert::Strided<const float> shares;
  convert::Strided<const T> partners;
  const std::int32_t* places;
  const std::int32_t* sizes;
  Index top_k;
  convert::Strided<T> sorted;
  convert::Strided<float> dots;

  WAVETILE_DEVICE void operator()(DeviceMemory /*memory*/, Index index) const {
    const Index slot = index / Wave::size;
    const Index token = slot / top_k;
    const Index choice = slot - token * top_k;
    const auto place = Wave::load<std::int32_t>(places + slot);
    const float share = shares.data == nullptr
                            ? 1
                            : Wave::load<float>(shares.data + shares.index_of(token, choice));
    float dot = Wave::load<std::int32_t>(sizes) < 0 ? bit_cast<float>(float_nan_bits) : 0;
    WAVETILE_NO_UNROLL
    for (Index first = Index{Wave::lane()} * convert::run_length;
         place >= 0 && first < tokens.columns; first += in_flight * step) {
      dot += copy(token, place, share, first);
    }
    if (dots.data == nullptr) return;
    dot = Wave::sum(dot);
    if (Wave::lane() == 0) Wave::store(dots.data + dots.index_of(token, choice), dot);
  }

 private:
  /// Returns these runs' part of the dot product.
  [[nodiscard]] WAVETILE_DEVICE float copy(Index token, Index place, float share,
                                           Index first) const {
    Array<typename convert::Strided<const T>::Words, in_flight> own{};
    auto partner = own;
    WAVETILE_UNROLL
    for (int i = 0; i < in_flight; ++i) {
      const Index column = first + i * step;
      if (column >= tokens.columns) continue;
      own[i] = tokens.template load_codes<DeviceMemory, Whole>(token, column);
      if (partners.data != nullptr)
        partner[i] = partners.template load_codes<DeviceMemory, Whole>(place, column);
    }
    float dot = 0;
    WAVETILE_UNROLL
    for (int i = 0; i < in_flight; ++i) {
      const Index column = first + i * step;
      if (column >= tokens.columns) continue;
      convert::FloatVector values;
      WAVETILE_UNROLL
      for (int j = 0; j < convert::run_length; ++j) {
        values[j] = share * element_of<T>(own[i], j);
        dot = __builtin_fmaf(element_of<T>(own[i], j), element_of<T>(partner[i], j), dot);
      }
      sorted.template store_codes<DeviceMemory, Whole>(place, column, pack<T>(values));
    }
    return dot;
  }
};

}  // namespace detail

/// As `route`, but it gives the places and not their inverse.
template <class Integer>
wavetile::Status sort_slots(const detail::Rows<const Integer>& ids, std::int32_t* sizes,
                            wavetile::Index experts, std::int32_t* places,
                            wavetile::Stream stream) {
  const auto any = detail::experts::any_ids(ids);
  wavetile::Status status = detail::experts::check_route(any, experts, sizes, places, stream);
  if (!status.ok()) return status;
  return detail::launch_sort<detail::backend::Lanes>(any, experts, sizes, nullptr, places, stream);
}

/// A slot's sorted row becomes its token's row times its share, and its dot becomes the product of
/// the token's row and the slot's row of `partners`.
template <class T>
wavetile::Status spread(const detail::Rows<const T>& tokens,
                        const detail::Rows<const float>& shares,
                        const detail::Rows<const T>& partners, const std::int32_t* places,
                        const std::int32_t* sizes, wavetile::Index top_k,
                        const detail::Rows<T>& sorted, const detail::Rows<float>& dots,
                        wavetile::Stream stream) {
  using detail::strided;
  detail::convert::OnDevice device(stream, "moe");
  const auto launch = [&]<bool Whole>(std::bool_constant<Whole>) {
    device.for_each(
        sorted.rows * detail::Wave::size,
        detail::Spreading<T, Whole>{strided(tokens), strided(shares), strided(partners), places,
                                    sizes, top_k, strided(sorted), strided(dots)});
  };
  if (strided(tokens).has_whole_runs() && strided(sorted).has_whole_runs() &&
      (partners.rows == 0 || strided(partners).has_whole_runs())) {
    launch(std::true_type{});
  } else {
    launch(std::false_type{});
  }
  return device.status();
}

/// A token's row becomes the sum of its slots' rows times their shares, plus the addend's. Those
/// rows are padded to eight elements.
template <class T>
wavetile::Status combine(const detail::Rows<const T>& rows, const std::int32_t* places,
                         const std::int32_t* sizes, const detail::Rows<const float>& shares,
                         const detail::Rows<const T>& addend, const detail::Rows<T>& y,
                         wavetile::Stream stream) {
  using detail::strided;
  return detail::experts::launch_combine(
      detail::experts::Combining<T, T, T>{strided(rows), places, sizes, strided(shares),
                                          strided(addend), strided(y)},
      stream);
}

}  // namespace wavetile_torch
