#include "trial.hpp"

#include <cmath>
#include <numeric>
#include <random>
#include <wavetile/core/resolve.hpp>
#include <wavetile/reference/scaling.hpp>

namespace wavetile::test {
namespace {

using detail::concat;

Arch device_arch() { return backend::arch().value_or(Arch::gfx942); }

detail::Resolution resolution_of(const Instance& instance) {
  return resolve(instance.policy.value_or(Policy{}), instance.e_layout, device_arch(),
                 instance.traits);
}

Scenario fitted(Scenario scenario, const Instance& instance) {
  const int narrowest = std::min(bit_width(instance.a.type), bit_width(instance.b.type));
  const Index unit = std::max(128 / std::gcd(narrowest, 128), 8);
  const auto align = [&](Index& count) {
    if (count % 8 == 0) count = detail::round_up(count, unit);
  };
  for (Index* count : {&scenario.k, &scenario.a.offset, &scenario.a.padding, &scenario.b.offset,
                       &scenario.b.padding}) {
    align(*count);
  }
  if (instance.a.major == detail::Major::mn) align(scenario.m);
  if (instance.b.major == detail::Major::mn) align(scenario.n);
  if (instance.has_scaling(Scaling::mx)) scenario.k = detail::round_up(scenario.k, 32);
  const Shape tile = tile_of(instance);
  const Padding pad = instance.policy.value_or(Policy{}).pad;
  if (!pad.m) scenario.m = detail::round_up(scenario.m, tile.m);
  if (!pad.n) scenario.n = detail::round_up(scenario.n, tile.n);
  if (!pad.k) scenario.k = detail::round_up(scenario.k, tile.k);
  return scenario;
}

AnyView shape_of(const DSpec& d, Index m, Index n) {
  switch (d.kind) {
    case DKind::row_major: return {nullptr, d.type, Layout::row_major, m, n};
    case DKind::col_major: return {nullptr, d.type, Layout::col_major, m, n};
    case DKind::per_row: return {nullptr, d.type, Layout::col_major, m, 1, 0, true};
    case DKind::per_column: return {nullptr, d.type, Layout::row_major, 1, n, 0, true};
    case DKind::scalar: break;
  }
  return {nullptr, d.type, Layout::row_major, 1, 1, 0, true};
}

void fill(Values& values, Data data, double spread, std::mt19937& generator) {
  std::uniform_real_distribution<double> real(-spread, spread);
  std::uniform_int_distribution<int> integer(-2, 2);
  for (double& value : values) value = data == Data::random ? real(generator) : integer(generator);
}

reference::detail::HostOperand operand_of(const Values& values, const Scales& factors,
                                          const Scales& blocks, int block_rows, int block_columns) {
  return {values, factors.values, blocks.values, block_rows, block_columns};
}

std::string describe(const Scenario& scenario) {
  const auto text = [](Placement at) { return concat("{", at.offset, ", ", at.padding, "}"); };
  return concat(scenario.m, " x ", scenario.n, " x ", scenario.k, ", offsets and paddings A ",
                text(scenario.a), " B ", text(scenario.b), " D ", text(scenario.d), " E ",
                text(scenario.e), ", seed ", scenario.seed, ", CUs ",
                scenario.simulation.compute_units, ": ");
}

}  // namespace

Shape tile_of(const Instance& instance) {
  const Policy policy = resolution_of(instance).policy;
  return (instance.e_layout == Layout::col_major ? detail::transposed(policy) : policy).tile;
}

Trial::Trial(const Instance& kernel, Scenario wanted)
    : instance(kernel),
      scenario(fitted(wanted, kernel)),
      a_values(scenario.m, scenario.k),
      b_values(scenario.k, scenario.n),
      a({nullptr, kernel.a.type, kernel.a_layout, scenario.m, scenario.k}, scenario.a, false),
      b({nullptr, kernel.b.type, kernel.b_layout, scenario.k, scenario.n}, scenario.b, false),
      e({nullptr, kernel.output, kernel.e_layout, scenario.m, scenario.n}, scenario.e, true),
      call{.a = a.view(), .b = b.view(), .e = e.view(), .ds = {}, .alpha = 0.5F, .beta = -2},
      generator_(scenario.seed) {
  // Products come out near 1, where the activations bend.
  fill_operand(false, 2);
  fill_operand(true, 2 / std::sqrt(static_cast<double>(scenario.k + 1)));
  call.a_blocks = a_blocks.view();
  call.b_blocks = b_blocks.view();
  call.a_factors = a_factors.view().data;
  call.b_factors = b_factors.view().data;
  const AnyView one_float = shape_of({ElementType::fp32, DKind::scalar}, 1, 1);
  for (const DSpec& spec : instance.ds) {
    const AnyView view =
        ds.emplace_back(shape_of(spec, scenario.m, scenario.n), scenario.d, false).view();
    call.ds.at(d_values.size()) = view;
    d_factors.push_back(spec.is_scaled ? random_scales(one_float, 0.25) : Scales{});
    call.d_factors.at(d_values.size()) = d_factors.back().view().data;
    fill(d_values.emplace_back(view.rows, view.columns), scenario.data, 2, generator_);
  }
  if (instance.has_output_scaling) {
    e_scale = {Values(1, 1, 0.5), DeviceMatrix(one_float, {}, false)};
    amax = {Values(1, 1, 1e30), DeviceMatrix(one_float, {}, true)};
    call.scaling = {static_cast<const float*>(e_scale.view().data),
                    static_cast<float*>(const_cast<void*>(amax.view().data))};
  }
  store_inputs();
}

/// Neighbouring blocks differ, and integer data gets powers of two, which keep it exact.
Scales Trial::random_scales(const AnyView& shape, double typical) {
  Scales scales{Values(shape.rows, shape.columns), DeviceMatrix(shape, scenario.scales, false)};
  for (Index row = 0; row < shape.rows; ++row) {
    for (Index column = 0; column < shape.columns; ++column) {
      const double above = row == 0 ? 0 : scales.values(row - 1, column);
      const double left = column == 0 ? 0 : scales.values(row, column - 1);
      double& scale = scales.values(row, column);
      do {
        scale = std::ldexp(0.25, static_cast<int>(generator_() % 5));
      } while (scale == above || scale == left);
    }
  }
  if (scenario.data == Data::integers) return scales;
  std::uniform_real_distribution<double> fraction(0.75, 1.25);
  for (double& scale : scales.values)
    scale *= typical * (shape.type == ElementType::fp32 ? fraction(generator_) : 1);
  return scales;
}

Scales Trial::random_block_scales(Scaling scaling, bool is_b, double typical) {
  if (scaling == Scaling::none) return {};
  const Index rows = detail::ceil_div(is_b ? scenario.n : scenario.m, scale_rows(scaling));
  const Index blocks = detail::ceil_div(scenario.k, scale_depth(scaling));
  return random_scales({nullptr, scaling == Scaling::mx ? ElementType::e8m0 : ElementType::fp32,
                        scenario.seed % 2 == 1 ? Layout::row_major : Layout::col_major,
                        is_b ? blocks : rows, is_b ? rows : blocks},
                       typical);
}

Scales Trial::random_factors(Factors factors, DKind lines, double typical) {
  if (factors == Factors::none) return {};
  const DSpec spec{ElementType::fp32, factors == Factors::one ? DKind::scalar : lines};
  return random_scales(shape_of(spec, scenario.m, scenario.n), typical);
}

/// Narrow elements with scales use the whole of their range.
void Trial::fill_operand(bool is_b, double spread) {
  const detail::OperandTraits& operand = is_b ? instance.b : instance.a;
  const Factors factors = is_b ? instance.b_factors : instance.a_factors;
  const bool has_blocks = operand.scaling != Scaling::none;
  const bool is_stretched = has_blocks || factors != Factors::none || is_packed(operand.type);
  const double range =
      is_stretched && is_narrow(operand.type)
          ? detail::bit_cast<float>(float_bits_of(largest_code(operand.type), operand.type))
          : spread;
  fill(is_b ? b_values : a_values, scenario.data, range, generator_);
  (is_b ? b_blocks : a_blocks) = random_block_scales(operand.scaling, is_b, spread / range);
  (is_b ? b_factors : a_factors) = random_factors(
      factors, is_b ? DKind::per_column : DKind::per_row, has_blocks ? 1 : spread / range);
}

void Trial::store_inputs() {
  a.store(a_values);
  b.store(b_values);
  for (std::size_t i = 0; i < ds.size(); ++i) ds[i].store(d_values[i]);
  for (Scales& scales : d_factors) scales.store();
  for (Scales* scales : {&a_blocks, &b_blocks, &a_factors, &b_factors, &e_scale, &amax})
    scales->store();
}

Status Trial::run() const {
  backend::simulate(scenario.simulation);
  const Status status = instance.run(call);
  return status.ok() ? backend::synchronize(call.stream) : status;
}

reference::detail::HostMatrix<reference::Estimate> Trial::product() const {
  const Scaling left = instance.a.scaling;
  const Scaling right = instance.b.scaling;
  return multiply(operand_of(a_values, a_factors, a_blocks, scale_rows(left), scale_depth(left)),
                  operand_of(b_values, b_factors, b_blocks, scale_depth(right), scale_rows(right)),
                  {instance.a, instance.b}, device_arch(), instance.math);
}

testing::AssertionResult Trial::is_right() const {
  const auto sums = product();
  const Values actual = e.load();
  const auto expected = [&](Index row, Index column) -> reference::Estimate {
    // Tiles that a sampled run left out must still hold their poison.
    const bool is_sampled = scenario.simulation.samples_workgroups && backend::is_simulator();
    if (is_sampled && std::isnan(actual(row, column))) return {actual(row, column)};
    std::array<double, max_ds> values{};
    for (std::size_t i = 0; i < d_values.size(); ++i) {
      values.at(i) = static_cast<float>(d_values[i](row, column) * d_factors[i].values(0, 0));
    }
    reference::Estimate sum = sums(row, column);
    if (scenario.data == Data::integers) sum.error = 0;
    sum = scaled(scaled(sum, a_factors.values(row, 0)), b_factors.values(0, column));
    return instance.estimate(call, sum, values.data());
  };
  const bool has_amax = amax.matrix && call.scaling.amax != nullptr;
  const auto found = static_cast<float>(has_amax ? amax.matrix->load()(0, 0) : 0);
  const reference::Verdict verdict = reference::detail::compare_output(
      actual, instance.output, e_scale.values(0, 0), has_amax ? &found : nullptr, expected);
  if (!verdict.ok()) return testing::AssertionFailure() << describe(scenario) << verdict.message();
  if (!e.is_padding_intact() || (amax.matrix && !amax.matrix->is_padding_intact())) {
    return testing::AssertionFailure() << describe(scenario) << "memory outside E was written";
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult Trial::passes() const {
  const Status status = run();
  if (!status.ok()) return testing::AssertionFailure() << describe(scenario) << status.message();
  return is_right();
}

void EachKernel::SetUp() {
  if (!backend::arch()) GTEST_SKIP() << "no GPU";
  const detail::Rule broken = resolution_of(kernel()).broken;
  if (kernel().policy && broken != detail::Rule::none) {
    GTEST_SKIP() << "built for another target: " << message_of(broken);
  }
}

}  // namespace wavetile::test
