#include <wavetile/quantize.hpp>

#include "ceilings.hpp"
#include "timing.hpp"

namespace wavetile::bench {
namespace {

using detail::ceil_div;
using detail::Scales;

/// Dense, and row-major.
template <class T, class Data>
auto dense_batch(Data* data, Index rows, Index columns, Index batch) {
  return batched(row_major<T>(data, rows, columns), batch, rows * columns);
}

/// Returns `use(source, target)` for a batch of `size.m` x `size.k`.
template <class Use>
Status with_views(const detail::InputType& type, const Size& size, const void* from, void* codes,
                  void* scales, Use use) {
  const Index m = size.m;
  const Index k = size.k;
  const auto source = dense_batch<const bf16>(from, m, k, size.batch);
  const auto fp8 = dense_batch<e4m3>(codes, m, k, size.batch);
  const auto mx_scales = dense_batch<e8m0>(scales, m, k / 32, size.batch);
  if (type.element == ElementType::e2m1) {
    return use(source, mx(dense_batch<e2m1>(codes, m, k, size.batch), mx_scales));
  }
  switch (type.scales) {
    case Scales::mx: return use(source, mx(fp8, mx_scales));
    case Scales::row_blocks:
      return use(source,
                 block_scaled<1, 128>(fp8, dense_batch<float>(scales, m, k / 128, size.batch)));
    case Scales::square_blocks:
      return use(source, block_scaled<128, 128>(fp8, dense_batch<float>(scales, ceil_div(m, 128),
                                                                        k / 128, size.batch)));
    default:
      return use(source, scaled(fp8, batched(per_row(static_cast<float*>(scales)), size.batch, m)));
  }
}

std::vector<char> download(const void* data, Index bytes) {
  std::vector<char> copy(bytes);
  require(detail::runtime::copy_to_host(copy.data(), data, bytes));
  return copy;
}

/// The host is slow, so it repeats only the first rows. The tests hold it to the rules.
void check_first_rows(const detail::InputType& type, const Size& size, const void* from,
                      const void* codes) {
  const Size part{std::min<Index>(size.m, 128), 1, size.k};
  const Index bytes = detail::bytes_in(part.m * part.k, type.element);
  std::vector<char> expected(bytes);
  std::vector<float> scales(part.m * part.k / 128);
  require(with_views(type, part, download(from, part.m * part.k * 2).data(), expected.data(),
                     scales.data(), [](const auto&... views) { return host::quantize(views...); }));
  if (download(codes, bytes) != expected) throw std::runtime_error("quantize: elements are wrong");
}

}  // namespace

Times time_quantize(benchmark::State& state, const Case& problem) {
  const detail::InputType type = problem.signature.types.a;
  const Size size = problem.size;
  const Index elements = size.batch * size.m * size.k;
  // Each set's A is a source, and its E has room for the elements and then their scales.
  const Operands operands(
      {detail::read_name("gemm_bf16_rcr_default").spec.signature, {elements / 16, 16, 16}});
  const auto target_of = [](const Arguments& set) {
    return static_cast<char*>(const_cast<void*>(set.e.data));
  };
  const auto convert = [&](const Arguments& set, Stream stream) {
    return with_views(type, size, set.a.values.data, target_of(set), target_of(set) + elements,
                      [&](const auto&... views) { return quantize(views..., {.stream = stream}); });
  };
  operands.poison_result();
  require(convert(operands.first(), nullptr));
  check_first_rows(type, size, operands.first().a.values.data, operands.first().e.data);

  const Index scale_bytes =
      type.scales == Scales::mx || type.scales == Scales::row_blocks ? elements / 32 : 0;
  const Index bytes = 2 * elements + detail::bytes_in(elements, type.element) + scale_bytes;
  const auto copying = operands.stopwatch([&](const Arguments& set, Stream stream) {
    return copy_bytes(target_of(set), set.a.values.data, bytes / 2, stream);
  });
  return alternate(state, *operands.stopwatch(convert), copying.get());
}

}  // namespace wavetile::bench
