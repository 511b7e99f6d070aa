#include "check.hpp"

#include <wavetile/convert/executors.hpp>
#include <wavetile/reference/arithmetic.hpp>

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

  static Strided of(const AnyView& view) {
    return {view.data, view.type, view.batch_stride(), view.row_stride(), view.column_stride()};
  }

  [[nodiscard]] WAVETILE_DEVICE float at(Index batch, Index row, Index column) const {
    float value = 1;
    if (data == nullptr) return value;
    const Index index = batch * batch_stride + row * row_stride + column * column_stride;
    detail::static_for<static_cast<int>(ElementType::e8m0) + 1>([&](auto number) {
      constexpr auto named = static_cast<ElementType>(decltype(number)::value);
      const auto* elements = static_cast<const detail::ElementOf<named>*>(data);
      if (type == named) value = detail::load_element(elements, index);
    });
    return value;
  }
};

/// One element of an operand, times its scales.
struct Term {
  double value;
  double nominal;  ///< The magnitude that a cutting unit takes it to have.
};

/// A, or the transpose of B.
struct Factor {
  Strided values;
  Strided scales;
  int block_rows;
  int block_k;
  double least_normal;

  static Factor of(const AnyScaled& input) {
    return {Strided::of(input.values),
            Strided::of(input.has_blocks() ? input.blocks : input.factors),
            std::max(input.block_rows, 1), std::max(input.block_columns, 1),
            std::ldexp(1.0, 1 - format_of(input.values.type).bias)};
  }

  [[nodiscard]] WAVETILE_DEVICE Term at(Index batch, Index row, Index k) const {
    const double value = values.at(batch, row, k);
    const double scale =
        scales.data == nullptr ? 1 : scales.at(batch, row / block_rows, k / block_k);
    return {value * scale, value == 0 ? 0 : fmax(fabs(value), least_normal) * scale};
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
  /// Multiplying by each scale rounds once more.
  int scale_count;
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
    return exists && k < depth ? factor.at(corner.batch, row, product.sample.first_k + k)
                               : Term{0, 0};
  };
  const Index row = corner.row + y;
  const Index column = corner.column + y;
  reference::detail::RunningSum sum;
  double magnitude = 0;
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
  estimate.error += loss.error() + reference::mode_loss(product.math, magnitude, 0);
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
    const float actual = e.at(at.batch, at.row, at.column);
    const bool is_right = e.type == ElementType::fp16   ? reference::accepts(expected, fp16(actual))
                          : e.type == ElementType::bf16 ? reference::accepts(expected, bf16(actual))
                                                        : reference::accepts(expected, actual);
    if (!is_right) atomicAdd(wrong, 1ULL);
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
    if (functor == Functor::linear)
      return reference::estimate(linear, x, d_count > 0 ? d(0) : 0.0F);
    if (functor == Functor::gelu_gradient) return reference::estimate(GeluGradient{}, x, d(0));
    for (int i = 0; i < d_count; ++i) {
      x = functor == Functor::multiply ? reference::estimate(MultiDMultiply{}, x, d(i))
                                       : reference::estimate(MultiDAdd{}, x, d(i));
    }
    if (functor == Functor::relu) return reference::estimate(Relu{}, x);
    if (functor == Functor::gelu) return reference::estimate(Gelu{}, x);
    if (functor == Functor::silu) return reference::estimate(Silu{}, x);
    return functor == Functor::fast_gelu ? reference::estimate(FastGelu{}, x) : x;
  }
};

}  // namespace

Reference::Reference(const Operands& operands) : operands_(operands) {
  const Arguments& set = operands.first();
  const std::vector<Sample> samples = Sample::all_of(operands.problem());
  Index tiles = 0;
  for (const Sample& sample : samples) tiles += sample.tiles();
  product_ = DeviceBuffer<Estimate>(set.signature.branches() * tiles * tile_size);
  const Factor a = Factor::of(set.a);
  const Factor b = Factor::of(transposed(set.b));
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
                  (a.scales.data != nullptr ? 1 : 0) + (b.scales.data != nullptr ? 1 : 0),
                  product_.data()};
  for (int branch = 0; branch < set.signature.branches(); ++branch) {
    product.first_column = branch * set.e.columns;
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
