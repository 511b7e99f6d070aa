#include "peer.hpp"

#include "peer_helpers.hpp"

namespace wavetile::bench {
namespace {

using detail::DKind;
using detail::Functor;

/// Vendors compute a column-major E.
Arguments column_major(const Arguments& set) {
  return set.e.is_row_major() ? transposed(set) : set;
}

Arguments without_fusion(Arguments set) {
  set.signature.functor = Functor::add;
  set.signature.ds = {};
  return set;
}

Index elements_of(const AnyView& view) { return view.batch.count * view.rows * view.columns; }

bool can_dequantize(const Arguments& set) {
  const auto [a, b, e] = set.signature.types;
  return a == b && a.scales == detail::Scales::mx && e != ElementType::fp16 &&
         (is_ocp_fp8(a.element) || a.element == ElementType::e2m1) && set.a.values.is_row_major() &&
         !set.b.values.is_row_major() && set.a.values.columns % detail::mx_block == 0 &&
         std::max(elements_of(set.a.values), elements_of(set.b.values)) < Index{1} << 34;
}

Status dequantize(const Arguments& set, const Arguments& wide, Stream stream) {
  const auto flat = [](const AnyScaled& from, const AnyScaled& to) {
    return FlatMx{from.values.data, static_cast<const e8m0*>(from.blocks.data),
                  static_cast<Run<std::uint32_t, 4>*>(const_cast<void*>(to.values.data)),
                  static_cast<unsigned>(elements_of(from.values) / 8)};
  };
  const FlatMx a = flat(set.a, wide.a);
  const FlatMx b = flat(set.b, wide.b);
  const ElementType type = set.a.values.type;
  const auto kernel = type == ElementType::e4m3   ? &dequantize_both<e4m3>
                      : type == ElementType::e5m2 ? &dequantize_both<e5m2>
                                                  : &dequantize_both<e2m1>;
  return detail::runtime::status_of(
      detail::runtime::launch_early(kernel, a.blocks() + b.blocks(), helper_threads, stream, a, b),
      "peer");
}

template <class T, int Width>
Status apply_in_runs(Elementwise pass, Stream stream) {
  pass.runs /= Width;
  const auto kernel = [&] {
    switch (pass.functor) {
      case Functor::multiply: return &elementwise<T, Width, MultiDMultiply>;
      case Functor::relu: return &elementwise<T, Width, Relu>;
      case Functor::gelu: return &elementwise<T, Width, Gelu>;
      case Functor::fast_gelu: return &elementwise<T, Width, FastGelu>;
      case Functor::silu: return &elementwise<T, Width, Silu>;
      case Functor::gelu_gradient: return &elementwise<T, Width, GeluGradient>;
      default: return &elementwise<T, Width, MultiDAdd>;
    }
  }();
  const auto blocks = static_cast<unsigned>(detail::ceil_div(pass.runs, helper_threads));
  return detail::runtime::status_of(
      detail::runtime::launch(kernel, blocks, helper_threads, stream, pass), "peer");
}

template <class T>
Status apply_fusion_in(const Arguments& set, Stream stream) {
  constexpr int width = 16 / sizeof(T);
  const detail::DKinds& ds = set.signature.ds;
  Elementwise pass{const_cast<void*>(set.e.data),
                   set.e.rows,
                   set.e.columns,
                   elements_of(set.e),
                   set.signature.functor,
                   set.linear,
                   ds,
                   {}};
  bool is_wide = pass.runs % width == 0;
  for (int i = 0; i < ds.count; ++i) {
    pass.d_data[i] = set.ds[i].data;
    is_wide &= ds.kinds[i] == DKind::col_major ||
               (ds.kinds[i] == DKind::per_row && pass.rows % width == 0);
  }
  return is_wide ? apply_in_runs<T, width>(pass, stream) : apply_in_runs<T, 1>(pass, stream);
}

Status apply_fusion(const Arguments& set, Stream stream) {
  if (set.e.type == ElementType::fp16) return apply_fusion_in<fp16>(set, stream);
  if (set.e.type == ElementType::bf16) return apply_fusion_in<bf16>(set, stream);
  return apply_fusion_in<float>(set, stream);
}

}  // namespace

Peer::Peer(const Operands& operands) : signature_(operands.problem().signature) {
  if (vendor_name().empty() || !signature_.is_plain()) return;
  const Arguments first = column_major(operands.first());
  dequantizes_ = can_dequantize(first) && !find_vendor_gemm(without_fusion(first));
  if (dequantizes_) {
    wide_a_ = DeviceBuffer<bf16>(elements_of(first.a.values));
    wide_b_ = DeviceBuffer<bf16>(elements_of(first.b.values));
    const double bytes_each = 2 + bit_width(first.a.values.type) / 8.0 + 1.0 / detail::mx_block;
    helper_bytes_ += static_cast<double>(wide_a_.size() + wide_b_.size()) * bytes_each;
    require(dequantize(first, vendors_part_of(first), nullptr));
  }
  gemm_ = find_vendor_gemm(vendors_part_of(first));
  if (!gemm_ && signature_.is_fused() && is_wide(first.e.type)) {
    ends_elementwise_ = true;
    Index elements = 2 * elements_of(first.e);
    for (const AnyView& d : first.ds.items) elements += elements_of(d);
    helper_bytes_ += static_cast<double>(elements * size_of(first.e.type));
    gemm_ = find_vendor_gemm(vendors_part_of(first));
  }
  if (!gemm_) return;

  double least = HUGE_VAL;
  for (int algorithm = 0; algorithm < gemm_->algorithms(); ++algorithm) {
    const auto multiply = [&](const Arguments& set, Stream stream) {
      return gemm_->run(vendors_part_of(column_major(set)), algorithm, stream);
    };
    // A library may load code or allocate in its first call, which a graph must not see.
    if (!multiply(first, nullptr).ok()) continue;
    const double seconds = operands.stopwatch(multiply)->median_seconds(3);
    if (seconds < least) algorithm_ = algorithm;
    least = std::min(least, seconds);
  }
  if (least == HUGE_VAL) gemm_.reset();
}

Arguments Peer::vendors_part_of(const Arguments& set) const {
  Arguments part = set;
  if (dequantizes_) {
    part.signature.types.a = part.signature.types.b = {ElementType::bf16};
    part.a = {set.a.values};
    part.b = {set.b.values};
    part.a.values.type = part.b.values.type = ElementType::bf16;
    part.a.values.data = wide_a_.data();
    part.b.values.data = wide_b_.data();
  }
  return ends_elementwise_ ? without_fusion(part) : part;
}

Status Peer::operator()(const Arguments& set, Stream stream) const {
  const Arguments whole = column_major(set);
  const Arguments part = vendors_part_of(whole);
  Status status = dequantizes_ ? dequantize(whole, part, stream) : Status{};
  if (status.ok()) status = gemm_->run(part, algorithm_, stream);
  return status.ok() && ends_elementwise_ ? apply_fusion(whole, stream) : status;
}

Status Peer::run_helpers(const Arguments& set, Stream stream) const {
  const Arguments whole = column_major(set);
  const Status status = dequantizes_ ? dequantize(whole, vendors_part_of(whole), stream) : Status{};
  return status.ok() && ends_elementwise_ ? apply_fusion(whole, stream) : status;
}

double Peer::product_rounding() const {
  if (!signature_.is_fused() || !is_wide(signature_.types.e)) return 0;
  return std::ldexp(1.0, -format_of(signature_.types.e).fraction_bits - 1);
}

}  // namespace wavetile::bench
