#include "check.hpp"

#include <wavetile/convert/executors.hpp>
#include <wavetile/reference/arithmetic.hpp>
#include <wavetile/reference/functors.hpp>

namespace wavetile::bench {
namespace {

using detail::ceil_div;
using detail::Functor;
using reference::Estimate;

constexpr int side = reference::Fp8UnitLoss::group;
constexpr int tile_size = side * side;

/// Any view, for device code. Without data, each element is 1.
struct Strided {
  const void* data = nullptr;
  ElementType type{};
  Index batch_stride = 0;
  Index row_stride = 0;
  Index column_stride = 0;
  /// Whether its rows are the columns of a prepacked B.
  bool is_in_bands = false;

  static Strided of(const AnyView& view) {
    return {view.data, view.type, view.batch_stride(), view.row_stride(), view.column_stride()};
  }

  [[nodiscard]] WAVETILE_DEVICE double at(Index batch, Index row, Index column) const {
    double value = 1;
    if (data == nullptr) return value;
    const Index index =
        batch * batch_stride +
        (is_in_bands ? detail::index_in_bands<Index>(row, column, row_stride,
                                                     detail::prepacked_vector(bit_width(type)))
                     : row * row_stride + column * column_stride);
    detail::static_for<detail::element_type_count>([&](auto number) {
      constexpr auto named = static_cast<ElementType>(decltype(number)::value);
      const auto* elements = static_cast<const detail::ElementOf<named>*>(data);
      if (type == named) value = static_cast<double>(detail::load_element(elements, index));
    });
    return value;
  }
};

/// One element of an operand, times its scales.
struct Term {
  double value;
  double nominal;  ///< The magnitude that a cutting unit takes it to have.
  double slack;    ///< How far it moves, if it is a weight that may be rounded.
};

/// A, or the transpose of B.
struct Factor {
  Strided values;
  Strided zeros;
  Strided blocks;
  Strided factors;
  int block_rows;
  int block_k;
  double least_normal;
  /// What its weights may be rounded to, or else fp64.
  ElementType rounded;

  static Factor of(const AnyScaled& input, detail::Scaling scaling, ElementType other) {
    return {Strided::of(input.values),
            Strided::of(input.zeros),
            Strided::of(input.blocks),
            Strided::of(input.factors),
            std::max(input.block_rows, 1),
            std::max(input.block_columns, 1),
            reference::detail::smallest_normal(input.values.type),
            may_be_rounded(scaling, other) ? other : ElementType::fp64};
  }

  /// Multiplying by each rounds once more.
  [[nodiscard]] int scale_count() const {
    return int{blocks.data != nullptr} + int{factors.data != nullptr};
  }

  [[nodiscard]] WAVETILE_DEVICE Term at(Index batch, Index row, Index k) const {
    const double zero = zeros.data == nullptr ? 0 : zeros.at(batch, row / block_rows, k / block_k);
    const double value = values.at(batch, row, k) - zero;
    const double scale =
        blocks.at(batch, row / block_rows, k / block_k) * factors.at(batch, row, 0);
    const auto single = static_cast<float>(value * scale);
    const double nearest = rounded == ElementType::fp64   ? value * scale
                           : rounded == ElementType::fp16 ? static_cast<float>(fp16(single))
                                                          : static_cast<float>(bf16(single));
    return {value * scale, value == 0 ? 0 : fmax(fabs(value), least_normal) * scale,
            fabs(nearest - value * scale)};
  }
};

struct Place {
  Index batch;
  Index row;
  Index column;
};

/// Of a batch or of one group, every `step`th diagonal of tiles, which reaches each row and each
/// column of them.
struct Sample {
  Place first;
  Index first_k;
  Size size;
  Index step = 1;

  static std::vector<Sample> all_of(const Case& problem) {
    using detail::Axis;
    const Axis axis = problem.signature.group_axis;
    std::vector<Sample> all;
    if (axis == Axis::none) all.push_back({{}, 0, problem.size});
    Index begin = 0;
    for (const Index end : group_ends_of(problem)) {
      Sample group{{std::ssize(all), 0, 0}, 0, {problem.size.m, problem.size.n, problem.size.k}};
      (axis == Axis::m   ? group.first.row
       : axis == Axis::n ? group.first.column
                         : group.first_k) = begin;
      (axis == Axis::m   ? group.size.m
       : axis == Axis::n ? group.size.n
                         : group.size.k) = end - begin;
      all.push_back(group);
      begin = end;
    }
    constexpr double most_flops = 0x1p37;
    for (Sample& sample : all) {
      const Index least =
          ceil_div(std::max<Index>(std::min(sample.size.m, sample.size.n), 1), side);
      // An odd step falls on every part of a kernel's tiles.
      sample.step = std::min(static_cast<Index>(problem.flops() / most_flops), least - 1) | 1;
    }
    return all;
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE Index tile_rows() const { return ceil_div(size.m, side); }
  [[nodiscard]] WAVETILE_HOST_DEVICE Index per_row() const {
    return ceil_div(ceil_div(size.n, side), step);
  }
  [[nodiscard]] Index tiles() const { return size.batch * tile_rows() * per_row(); }
  [[nodiscard]] WAVETILE_DEVICE Index end_row() const { return first.row + size.m; }
  [[nodiscard]] WAVETILE_DEVICE Index end_column() const { return first.column + size.n; }

  [[nodiscard]] WAVETILE_DEVICE Place corner_of(Index tile) const {
    const Index row = tile / per_row() % tile_rows();
    const Index batch = tile / per_row() / tile_rows();
    return {first.batch + batch, first.row + row * side,
            first.column + (tile % per_row() * step + (row + batch) % step) * side};
  }
};

struct Product {
  Factor a;
  Factor b;
  Sample sample;
  /// The column of B that goes with the first of E.
  Index first_column;
  Math math;
  bool uses_fp8_unit;
  int scale_count;
  ElementType sums;
  Estimate* estimates;
};

__global__ __launch_bounds__(tile_size) void estimate_product(const Product product,
                                                              Index first_tile) {
  __shared__ Term tile_a[side][side + 1];  // [k][row]
  __shared__ Term tile_b[side][side + 1];
  const int x = static_cast<int>(threadIdx.x) % side;
  const int y = static_cast<int>(threadIdx.x) / side;
  const Index tile = first_tile + blockIdx.x;
  const Place corner = product.sample.corner_of(tile);
  const Index depth = product.sample.size.k;
  const auto term = [&](const Factor& factor, bool exists, Index row, Index k) {
    return exists && k < depth ? factor.at(corner.batch, row, product.sample.first_k + k) : Term{};
  };
  const Index row = corner.row + y;
  const Index column = corner.column + y;
  reference::detail::RunningSum sum;
  double magnitude = 0;
  double slack = 0;
  reference::Fp8UnitLoss loss(product.math);
  for (Index first = 0; first < depth; first += side) {
    tile_a[x][y] = term(product.a, row < product.sample.end_row(), row, first + x);
    tile_b[x][y] = term(product.b, column < product.sample.end_column(),
                        product.first_column + column, first + x);
    __syncthreads();
    double group = 0;
    double largest = 0;
    for (int i = 0; i < side; ++i) {
      const double value = tile_a[i][y].value * tile_b[i][x].value;
      group += value;
      magnitude += fabs(value);
      slack += tile_a[i][y].slack * fabs(tile_b[i][x].value) +
               fabs(tile_a[i][y].value) * tile_b[i][x].slack;
      if (product.uses_fp8_unit)
        largest = fmax(largest, tile_a[i][y].nominal * tile_b[i][x].nominal);
    }
    sum.add(group);
    if (product.uses_fp8_unit) loss.add_group(group, largest);
    __syncthreads();
  }
  Estimate estimate = reference::dot_product(sum.total(), magnitude, depth + product.scale_count);
  // The data are random, so no order of summation has much larger partial sums than this one.
  const double drift = reference::detail::rounding_drift(sum.range(), 2 * depth);
  estimate.error =
      fmin(estimate.error, reference::detail::close_dot_product(0, magnitude, depth, drift).error);
  estimate.error += slack + loss.error() + reference::mode_loss(product.math, magnitude, 0);
  if (product.sums == ElementType::int32 && product.scale_count == 0) {
    estimate.error = fabs(static_cast<float>(estimate.value) - estimate.value);
  } else if (product.sums == ElementType::fp64) {
    estimate.error = static_cast<double>(depth) * reference::detail::double_ulp * magnitude;
  }
  product.estimates[tile * tile_size + threadIdx.x] = estimate;
}

struct CountWrong {
  Sample sample;
  const Estimate* product;
  /// Those of a gated product's second branch, or null.
  const Estimate* up;
  Index n;
  double product_rounding;
  Functor functor;
  Linear linear;
  int d_count;
  detail::Array<Strided, detail::max_ds> ds;
  Strided e;
  unsigned long long* wrong;

  template <class Memory>
  WAVETILE_DEVICE void operator()(Memory /*memory*/, Index index) const {
    Place at = sample.corner_of(index / tile_size);
    at.row += index % tile_size / side;
    at.column += index % side;
    if (at.row >= sample.end_row() || at.column >= sample.end_column()) return;
    Estimate expected = product[index];
    expected.error += product_rounding * (fabs(expected.value) + expected.error);
    expected = up == nullptr ? fused(expected, at) : gated(expected, up[index], at);
    if (!accepts(expected, e.at(at.batch, at.row, at.column))) atomicAdd(wrong, 1ULL);
  }

  [[nodiscard]] WAVETILE_DEVICE bool accepts(Estimate expected, double actual) const {
    const auto single = static_cast<float>(actual);
    switch (e.type) {
      case ElementType::fp16: return reference::accepts(expected, fp16(single));
      case ElementType::bf16: return reference::accepts(expected, bf16(single));
      case ElementType::int8: return reference::accepts(expected, static_cast<std::int8_t>(actual));
      case ElementType::int32:
        return reference::accepts(expected, static_cast<std::int32_t>(actual));
      case ElementType::fp64: return reference::accepts(expected, actual);
      default: return reference::accepts(expected, single);
    }
  }

  [[nodiscard]] WAVETILE_DEVICE Estimate gated(Estimate gate, Estimate value, Place at) const {
    if (d_count > 0) {
      gate = reference::estimate(MultiDAdd{}, gate, ds[0].at(at.batch, at.row, at.column));
      value = reference::estimate(MultiDAdd{}, value, ds[0].at(at.batch, at.row, n + at.column));
    }
    return functor == Functor::swiglu ? reference::estimate(SwiGlu{}, gate, value)
                                      : reference::estimate(GeGlu{}, gate, value);
  }

  [[nodiscard]] WAVETILE_DEVICE Estimate fused(Estimate x, Place at) const {
    const auto d = [&](int i) { return ds[i].at(at.batch, at.row, at.column); };
    const auto after = [&](const auto& op, auto... own) {
      if (e.type == ElementType::fp64) return reference::detail::double_estimate(op, x, own...);
      return reference::estimate(op, x, static_cast<float>(own)...);
    };
    if (functor == Functor::linear) return after(linear, d_count > 0 ? d(0) : 0.0);
    if (functor == Functor::gelu_gradient) return after(GeluGradient{}, d(0));
    for (int i = 0; i < d_count; ++i)
      x = functor == Functor::multiply ? after(MultiDMultiply{}, d(i)) : after(MultiDAdd{}, d(i));
    if (functor == Functor::relu) return after(Relu{});
    if (functor == Functor::gelu) return after(Gelu{});
    if (functor == Functor::silu) return after(Silu{});
    return functor == Functor::fast_gelu ? after(FastGelu{}) : x;
  }
};

}  // namespace

Reference::Reference(const Operands& operands) : operands_(operands) {
  const Arguments& set = operands.first();
  const std::vector<Sample> samples = Sample::all_of(operands.problem());
  Index tiles = 0;
  for (const Sample& sample : samples) tiles += sample.tiles();
  product_ = DeviceBuffer<Estimate>(set.signature.branches() * tiles * tile_size);
  const detail::Types& types = set.signature.types;
  const Factor a = Factor::of(set.a, types.a.scaling(), types.b.element);
  const auto factor_of_b = [&](const AnyScaled& matrix) {
    Factor own = Factor::of(transposed(matrix), types.b.scaling(), types.a.element);
    own.values.is_in_bands = set.signature.layouts.is_b_prepacked;
    if (own.values.is_in_bands) own.values.row_stride = matrix.values.ld;
    return own;
  };
  const Factor b = factor_of_b(set.b);
  detail::Device device;
  require(detail::runtime::current_device(device));
  const reference::detail::Arithmetic arithmetic =
      reference::detail::arithmetic_of(traits_of(set.signature), device.arch, set.signature.math);
  Product product{a,
                  b,
                  {},
                  0,
                  arithmetic.math,
                  arithmetic.unit != reference::detail::CuttingUnit::none,
                  a.scale_count() + b.scale_count(),
                  arithmetic.sums,
                  product_.data()};
  for (int branch = 0; branch < set.signature.branches(); ++branch) {
    if (branch > 0) product.b = factor_of_b(set.b_gating.up);
    product.first_column = set.b_gating.are_apart ? 0 : branch * set.e.columns;
    for (const Sample& sample : samples) {
      product.sample = sample;
      // HIP counts the threads of a launch in 32 bits.
      constexpr Index per_launch = Index{1} << 21;
      for (Index first = 0; first < sample.tiles(); first += per_launch) {
        const auto count = static_cast<unsigned>(std::min(sample.tiles() - first, per_launch));
        require(
            detail::runtime::launch(&estimate_product, count, tile_size, nullptr, product, first));
      }
      product.estimates += sample.tiles() * tile_size;
    }
  }
}

Index Reference::count_wrong(double product_rounding) const {
  const Arguments& set = operands_.first();
  DeviceBuffer<unsigned long long> wrong(std::vector<unsigned long long>{0});
  CountWrong body{{},
                  product_.data(),
                  nullptr,
                  set.e.columns,
                  product_rounding,
                  set.signature.functor,
                  set.linear,
                  set.signature.ds.count,
                  {},
                  Strided::of(set.e),
                  wrong.data()};
  for (int i = 0; i < body.d_count; ++i) body.ds[i] = Strided::of(set.ds[i]);
  detail::convert::OnDevice device(nullptr, "checking");
  for (const Sample& sample : Sample::all_of(operands_.problem())) {
    body.sample = sample;
    if (set.signature.is_gated()) body.up = body.product + product_.size() / 2;
    device.for_each(sample.tiles() * tile_size, body);
    body.product += sample.tiles() * tile_size;
  }
  require(device.status());
  return static_cast<Index>(wrong.to_host().front());
}

}  // namespace wavetile::bench
