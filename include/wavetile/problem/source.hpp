// Operands that no strided view can describe: the caller's own type says where each row lies.
#pragma once

#include <type_traits>
#include <wavetile/problem/views.hpp>

namespace wavetile {
namespace detail {

/// What a source gives one address for.
inline constexpr int vector_bytes = 16;

/// A function of both sides, since HIP hides device-only members from host code.
template <class S>
WAVETILE_HOST_DEVICE constexpr bool gives_addresses() {
  return requires(const S& source, Index index, typename S::Row& row, typename S::Depth& depth,
                  const typename S::Element*& address) {
    row = source.row(index, index);
    depth = source.depth(index);
    address = source.address(row, depth);
  };
}

template <class S>
concept StridedSource = requires(const S& matrix) {
  S::major;
  matrix.data + matrix.ld;
};

}  // namespace detail

namespace concepts {

/// Where an operand's rows come from. Those of views are strided, and so are fetched by buffer
/// loads or TMA. Any other has the types `Row` and `Depth` and these device functions, of which the
/// kernel calls the first two seldom, and the last for every 16 bytes:
///
///     Row row(Index row, Index batch)           whatever it needs to know of a row
///     Depth depth(Index k)                      the same of a k, which is a multiple of 16 bytes
///     const Element* address(Row, Depth)        16 aligned bytes along K, or null for zeros
template <class S>
concept OperandSource =
    detail::is_element<typename S::Element> && std::is_trivially_copyable_v<S> &&
    (detail::StridedSource<S> || detail::gives_addresses<S>());

}  // namespace concepts

/// What `source` returns. Like a row-major matrix it is contiguous along its rows, until
/// transposed.
template <class Source, Layout L = Layout::row_major>
struct SourceView {
  using Element = typename Source::Element;
  static constexpr Layout layout = L;

  Source source;
  Index rows = 0;
  Index columns = 0;
  Batch batch{};
};

/// A view of `batches` matrices of `rows` x `k`, for A. Transposed, it serves as B.
template <class Source>
auto source(const Source& own, Index rows, Index k, Index batches = 1) {
  constexpr bool is_source = concepts::OperandSource<Source>;
  static_assert(is_source,
                "wavetile: an operand source is plain data with the types Element, Row and Depth, "
                "and the const device functions "
                "row(row, batch), depth(k) and address(row, depth), which returns an Element*");
  if constexpr (is_source) {
    static_assert(!detail::is_packed_element<typename Source::Element>,
                  "wavetile: an operand source's elements must not be FP6 or FP4");
    return SourceView<Source>{own, rows, k, {batches, 1}};
  } else {
    return detail::Mistaken{};
  }
}

template <class Source, Layout L>
constexpr SourceView<Source, detail::transposed(L)> transposed(const SourceView<Source, L>& view) {
  return {view.source, view.columns, view.rows, view.batch};
}

namespace detail {

template <class View>
inline constexpr bool is_source_view = false;
template <class Source, Layout L>
inline constexpr bool is_source_view<SourceView<Source, L>> = true;

}  // namespace detail
}  // namespace wavetile
