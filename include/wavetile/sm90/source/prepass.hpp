// Operands that wgmma cannot read are first widened, transposed or cut into terms, in the
// workspace.
#pragma once

#include <cstdint>
#include <wavetile/convert/passes.hpp>
#include <wavetile/numeric/bf16_terms.hpp>
#include <wavetile/problem/prepacked.hpp>
#include <wavetile/problem/workspace.hpp>
#include <wavetile/sm90/target/rules.hpp>

namespace wavetile::detail::sm90 {

/// Each index cuts a run of floats into `term_planes` matrices of bf16. Both are row-major.
struct CutIntoTerms {
  convert::Strided<const float> source;
  convert::Strided<bf16> target;
  bool has_whole_runs = source.has_whole_runs();

  [[nodiscard]] WAVETILE_HOST_DEVICE Index runs_per_row() const {
    return ceil_div(source.columns, convert::run_length);
  }

  [[nodiscard]] WAVETILE_DEVICE CutIntoTerms of_batch(Index batch) const {
    return {source.of_batch(batch), target.of_batch(batch), has_whole_runs};
  }

  template <class Memory>
  WAVETILE_DEVICE void operator()(Memory /*memory*/, Index index) const {
    const Index row = index / runs_per_row();
    const Index column = (index - row * runs_per_row()) * convert::run_length;
    const auto codes = has_whole_runs ? source.load_codes<Memory, true>(row, column)
                                      : source.load_codes<Memory, false>(row, column);
    Array<convert::Strided<bf16>::Words, term_planes> planes{};
    WAVETILE_UNROLL
    for (int i = 0; i < convert::run_length; ++i) {
      const auto value = from_code<float>(codes[i]);
      const Array<bf16, 3> terms = bf16_terms(value);
      add_bits(planes[0], 16 * i, 16, code_of(isfinite(value) ? terms[0] : bf16(value)));
      WAVETILE_UNROLL
      for (int term = 0; term < 3; ++term) {
        add_bits(planes[1 + term], 16 * i, 16, code_of(terms[term]));
      }
    }
    WAVETILE_UNROLL
    for (int plane = 0; plane < term_planes; ++plane) {
      target.store_codes<Memory, true>(plane * source.rows + row, column, planes[plane]);
    }
  }
};

/// Prepacked elements of 4 bits, whose runs each have one byte in every word of a vector.
template <class T>
struct PrepackedNibbles : convert::Strided<const T> {
  using Plain = convert::Strided<const T>;

  [[nodiscard]] PrepackedNibbles transposed() const { return {Plain::transposed()}; }

  [[nodiscard]] WAVETILE_DEVICE PrepackedNibbles of_batch(Index batch) const {
    return {Plain::of_batch(batch)};
  }

  template <class Memory, bool Whole>
  [[nodiscard]] WAVETILE_DEVICE typename Plain::Words load_codes(Index row, Index column) const {
    const auto vector =
        Memory::template load<convert::RawRun<16>>(this->run_address(row, column & ~31));
    const auto two = static_cast<std::uint32_t>(column % 32 / 8 * 0x11 + 0x40);
    return {__byte_perm(__byte_perm(vector.items[0], vector.items[1], two),
                        __byte_perm(vector.items[2], vector.items[3], two), 0x5410)};
  }
};

/// Both are rows by K. Any `zeros` are taken from the elements, and `scales` times 2^Exponent are
/// folded into them.
template <Major TargetMajor, int Exponent, class Source, class To, class Scale, class Zeros,
          class Executor>
void run_prepass(Executor& executor, const Source& from, const convert::Strided<To>& to,
                 [[maybe_unused]] const convert::ScaleGrid<const Scale>& scales,
                 [[maybe_unused]] const Zeros& zeros) {
  using From = typename Source::Element;
  constexpr bool is_k_major = TargetMajor == Major::k;
  if constexpr (std::is_same_v<From, To>) {
    const convert::TransposeBlocks<To> transpose{from.transposed(), to};
    executor.for_each(transpose.count(), transpose);
  } else if constexpr (std::is_same_v<From, float>) {
    const CutIntoTerms cut{is_k_major ? from : from.transposed(),
                           is_k_major ? to : to.transposed()};
    executor.for_each(cut.source.rows * cut.runs_per_row(), cut);
  } else {
    const convert::Conversion<convert::Direction::dequantize, From, To, Scale, void, Exponent,
                              Zeros, Source>
        work{from, to, scales, {}, zeros};
    run_conversion(executor, work, is_k_major);
  }
}

template <Major M, class T>
convert::Strided<T> rows_by_k(T* data, Index rows, Index k, Index ld, Index batch_stride) {
  return {data, rows, k, M == Major::k ? ld : 1, M == Major::k ? 1 : ld, batch_stride};
}

/// Of scales that each serve one row.
template <Scaling S>
convert::ScaleGrid<const ScaleOf<S>> grid_of(const BlockScales& scales, Index rows, Index k) {
  const auto& [codes, row_stride, k_stride, batch_stride] = scales;
  const Index blocks = ceil_div(k, scale_depth(S));
  return convert::ScaleGrid<const ScaleOf<S>>::of_blocks(
      {static_cast<const ScaleOf<S>*>(codes), rows, blocks, row_stride, k_stride, batch_stride}, 1,
      scale_depth(S));
}

template <class Source>
auto zero_grid_of([[maybe_unused]] const Source& source, [[maybe_unused]] Index rows,
                  [[maybe_unused]] Index k) {
  if constexpr (has_zeros(Source::scaling)) {
    constexpr Scaling zeros = zeros_of(Source::scaling);
    return convert::ZeroGrid<const ScaleOf<zeros>>{grid_of<zeros>(source.zeros, rows, k),
                                                   source.zeros.first};
  } else {
    return convert::NoZeros{};
  }
}

/// `rows` x `k` of `source`, as the operand that wgmma multiplies in type `Multiplied`.
template <ElementType Multiplied, Math M, int FoldExponent, bool IsIndexed, class Source,
          class Executor>
auto prepass_matrix(const Source& source, [[maybe_unused]] Index rows, [[maybe_unused]] Index k,
                    [[maybe_unused]] Index batches, [[maybe_unused]] Carver& workspace,
                    [[maybe_unused]] Executor& executor) {
  constexpr OperandRoute route = route_to(Multiplied, Source::scaling);
  constexpr OperandTraits prepared = after_prepass(Source::traits, route, M, IsIndexed);
  if constexpr (prepared.type == Source::traits.type && prepared.major == Source::major) {
    return source;
  } else {
    constexpr bool is_k_major = prepared.major == Major::k;
    using To = ElementOf<prepared.type>;
    constexpr bool folds =
        route.scales == ScaleUse::folded || route.scales == ScaleUse::dequantized;
    constexpr Scaling applied = folds ? Source::scaling : Scaling::mx;
    convert::ScaleGrid<const ScaleOf<applied>> folded;
    if (folds) folded = grid_of<applied>(source.scales, rows, k);

    // Lines start on whole cache lines.
    const Index ld = round_up(is_k_major ? k : rows, 128 / bytes_of<To>);
    const Index size = (is_k_major ? rows : k) * ld * (M == Math::split_bf16 ? term_planes : 1);
    // NOLINTNEXTLINE(misc-const-correctness): zeros count too
    bool is_shared = source.batch_stride == 0 && folded.scales.batch_stride == 0;
    if constexpr (has_zeros(Source::scaling)) is_shared &= source.zeros.batch_stride == 0;
    const Index stride = is_shared ? 0 : size;
    executor.batches = is_shared ? 1 : batches;
    auto* data = static_cast<To*>(workspace.take(executor.batches * size * bytes_of<To>));
    using From = typename Source::Element;
    const std::conditional_t<is_prepacked<Source>, PrepackedNibbles<From>,
                             convert::Strided<const From>>
        from{rows_by_k<Source::major>(source.data, rows, k, source.ld, source.batch_stride)};
    run_prepass<prepared.major, route.scales == ScaleUse::folded ? FoldExponent : 0>(
        executor, from, rows_by_k<prepared.major>(data, rows, k, ld, stride), folded,
        zero_grid_of(source, rows, k));
    return Operand<To, prepared.major, prepared.scaling>{data, ld, source.scales, stride};
  }
}

/// The same for any operand, with so many rows of results. `rest` are as above.
template <ElementType Multiplied, Math M, int FoldExponent, class Source, class... Rest>
auto prepass(const Source& source, Index rows, Rest&... rest) {
  const auto of_branch = [&](int branch) {
    const MatrixOf<Source>& matrix = branch_of(source, branch);
    return prepass_matrix<Multiplied, M, FoldExponent, is_indexed<Source>>(
        matrix, stored_rows(source, branch, rows), rest...);
  };
  const auto first = of_branch(0);
  using Prepared = std::remove_const_t<decltype(first)>;
  if constexpr (is_indexed<Source>) {
    return Indexed<Prepared>{first, source.index};
  } else if constexpr (branches_of<Source> > 1) {
    if (source.pairs_neighbours) return Gated<Prepared>::of_interleaved(first);
    return Gated<Prepared>{branching_of(source), first, of_branch(1)};
  } else {
    return first;
  }
}

}  // namespace wavetile::detail::sm90
