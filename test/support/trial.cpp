#include "trial.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <wavetile/dispatch/resolve.hpp>
#include <wavetile/reference/output_check.hpp>

namespace wavetile::test {
namespace {

using detail::concat;
using reference::detail::HostOperand;
using reference::detail::Part;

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
                       &scenario.b.padding, &scenario.a.gap, &scenario.b.gap}) {
    align(*count);
  }
  if (instance.a.major == detail::Major::mn) align(scenario.m);
  if (instance.b.major == detail::Major::mn) align(scenario.n);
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

AnyView times(AnyView shape, Index count) {
  shape.batch.count = count;
  return shape;
}

Index count_of(const Scenario& scenario, bool is_shared) { return is_shared ? 1 : scenario.batch; }

Values values_like(const AnyView& view) { return {view.rows, view.columns, 0, view.batch.count}; }

bool is_all_nan(const Values& values, const Part& part) {
  for (Index row = part.rows.begin; row < part.rows.end; ++row) {
    for (Index column = part.columns.begin; column < part.columns.end; ++column) {
      if (!std::isnan(values(row, column, part.matrix))) return false;
    }
  }
  return true;
}

/// The blocks of which a sampled run wrote anything. The rest needs no reference.
std::vector<Part> written_blocks(const std::vector<Part>& parts, const Values& actual) {
  constexpr Index edge = 64;
  std::vector<Part> blocks;
  for (const auto& [matrix, rows, columns, depth] : parts) {
    for (Index row = rows.begin; row < rows.end; row += edge) {
      for (Index column = columns.begin; column < columns.end; column += edge) {
        const Part block{matrix,
                         {row, std::min(row + edge, rows.end)},
                         {column, std::min(column + edge, columns.end)},
                         depth};
        if (!is_all_nan(actual, block)) blocks.push_back(block);
      }
    }
  }
  return blocks;
}

/// What lies beyond the last group of rows or columns.
Part rest_after(const std::vector<Part>& groups, const Scenario& scenario, Axis axis) {
  const Part last = groups.empty() ? Part{} : groups.back();
  return {0,
          {axis == Axis::m ? last.rows.end : 0, scenario.m},
          {axis == Axis::n ? last.columns.end : 0, scenario.n},
          {}};
}

std::string describe(const Scenario& scenario) {
  const auto text = [](Placement at) {
    return concat("{", at.offset, ", ", at.padding, ", ", at.gap,
                  at.is_interleaved ? ", interleaved}" : "}");
  };
  return concat(scenario.batch, " of ", scenario.m, " x ", scenario.n, " x ", scenario.k,
                ", placements A ", text(scenario.a), " B ", text(scenario.b), " D ",
                text(scenario.d), " E ", text(scenario.e), ", split_k ", scenario.split_k,
                ", seed ", scenario.seed, ", CUs ", scenario.simulation.compute_units, ": ");
}

}  // namespace

Shape tile_of(const Instance& instance) {
  const Policy policy = resolution_of(instance).policy;
  return (instance.e_layout == Layout::col_major ? detail::transposed(policy) : policy).tile;
}

Index split_unit(const Instance& instance, int tile_k) {
  const auto depth = [](Scaling scaling) {
    return scaling == Scaling::none ? 1 : scale_depth(scaling);
  };
  return std::max({tile_k, depth(instance.a.scaling), depth(instance.b.scaling)});
}

// The library's choice depends on K, and K on the depth of its steps.
Scenario with_units(const Instance& instance, Scenario scenario, Index units, Index short_by) {
  for (Index unit = split_unit(instance, tile_of(instance).k);;) {
    scenario.k = units * unit - short_by;
    if (instance.policy) return scenario;
    const Index chosen = split_unit(instance, Trial(instance, scenario).info().policy.tile.k);
    if (chosen <= unit) return scenario;
    unit = chosen;
  }
}

testing::AssertionResult splits(const Trial& trial) {
  const Info info = trial.info();
  if (info.status.ok() && info.split_k == trial.call.split_k && info.split_tiles > 0) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << describe(trial.scenario) << info.split_tiles << " tiles have split_k " << info.split_k
         << ' ' << info.status.message();
}

int d_like_e(const Instance& instance) {
  const DKind kind = instance.e_layout == Layout::row_major ? DKind::row_major : DKind::col_major;
  const auto found = std::ranges::find_if(
      instance.ds, [&](const DSpec& d) { return d.kind == kind && d.type == instance.output; });
  return found == instance.ds.end() ? -1 : static_cast<int>(found - instance.ds.begin());
}

Trial::Trial(const Instance& kernel, Scenario wanted)
    : instance(kernel),
      scenario(fitted(wanted, kernel)),
      a_values(scenario.m, scenario.k, 0, count_of(scenario, scenario.shared.a)),
      b_values(scenario.k, scenario.n, 0, count_of(scenario, scenario.shared.b)),
      a(times({nullptr, kernel.a.type, kernel.a_layout, scenario.m, scenario.k}, a_values.count()),
        scenario.a, false),
      b(times({nullptr, kernel.b.type, kernel.b_layout, scenario.k, scenario.n}, b_values.count()),
        scenario.b, false),
      e(times({nullptr, kernel.output, kernel.e_layout, scenario.m, scenario.n},
              count_of(scenario, kernel.group_axis == Axis::m || kernel.group_axis == Axis::n)),
        scenario.e, true),
      call{.a = a.view(),
           .b = b.view(),
           .e = e.view(),
           .ds = {},
           .alpha = 0.5F,
           .beta = -2,
           .split_k = scenario.split_k},
      generator_(scenario.seed) {
  // Products come out near 1, where the activations bend.
  fill_operand(false, 2);
  fill_operand(true, 2 / std::sqrt(static_cast<double>(scenario.k + 1)));
  // Only a single scale is shared without saying so.
  const auto spelt_out = [&](const Scales& scales, bool is_single = false) {
    AnyView view = scales.view();
    if (view.batch.count == 1 && !is_single) view.batch = {scenario.batch, 0};
    return view;
  };
  call.a_blocks = spelt_out(a_blocks);
  call.b_blocks = spelt_out(b_blocks);
  call.a_factors = spelt_out(a_factors, instance.a_factors == Factors::one);
  call.b_factors = spelt_out(b_factors, instance.b_factors == Factors::one);
  const AnyView one_float = shape_of({ElementType::fp32, DKind::scalar}, 1, 1);
  for (const DSpec& spec : instance.ds) {
    const bool is_shared = spec.is_full() ? scenario.shared.full_ds : scenario.shared.vector_ds;
    const AnyView shape =
        times(shape_of(spec, scenario.m, scenario.n), count_of(scenario, is_shared));
    call.ds.at(d_values.size()) = ds.emplace_back(shape, scenario.d, false).view();
    d_factors.push_back(spec.is_scaled ? random_scales(one_float, scenario.shared.vector_ds, 0.25)
                                       : Scales{});
    call.d_factors.at(d_values.size()) = d_factors.back().view();
    fill(d_values.emplace_back(values_like(shape)), scenario.data, 2, generator_);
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
Scales Trial::random_scales(AnyView shape, bool is_shared, double typical) {
  shape.batch.count = count_of(scenario, is_shared);
  Scales scales{values_like(shape), DeviceMatrix(shape, scenario.scales, false)};
  for (Index i = 0; i < shape.batch.count * shape.rows * shape.columns; ++i) {
    const Index column = i % shape.columns;
    const Index row = i / shape.columns % shape.rows;
    const Index matrix = i / shape.columns / shape.rows;
    const double above = row == 0 ? 0 : scales.values(row - 1, column, matrix);
    const double left = column == 0 ? 0 : scales.values(row, column - 1, matrix);
    const double before = matrix == 0 ? 0 : scales.values(row, column, matrix - 1);
    double& scale = scales.values(row, column, matrix);
    do {
      scale = std::ldexp(0.25, static_cast<int>(generator_() % 5));
    } while (scale == above || scale == left || scale == before);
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
                       is_b ? scenario.shared.b_scales : scenario.shared.a_scales, typical);
}

Scales Trial::random_factors(Factors factors, bool is_b, double typical) {
  if (factors == Factors::none) return {};
  const DKind lines = is_b ? DKind::per_column : DKind::per_row;
  const DSpec spec{ElementType::fp32, factors == Factors::one ? DKind::scalar : lines};
  return random_scales(shape_of(spec, scenario.m, scenario.n),
                       is_b ? scenario.shared.b_scales : scenario.shared.a_scales, typical);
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
  (is_b ? b_factors : a_factors) = random_factors(factors, is_b, has_blocks ? 1 : spread / range);
}

void Trial::store_inputs() {
  a.store(a_values);
  b.store(b_values);
  for (std::size_t i = 0; i < ds.size(); ++i) ds[i].store(d_values[i]);
  for (Scales& scales : d_factors) scales.store();
  for (Scales* scales : {&a_blocks, &b_blocks, &a_factors, &b_factors, &e_scale, &amax})
    scales->store();
}

void Trial::store_groups(const std::vector<Index>& sizes, int bytes_each) {
  group_sizes_ = sizes;
  const std::vector<std::int32_t> narrow(sizes.begin(), sizes.end());
  const std::size_t bytes = sizes.size() * bytes_each;
  if (!group_memory_) group_memory_ = backend::allocate(bytes);
  if (bytes > 0) {
    backend::upload(group_memory_.get(),
                    bytes_each == 4 ? static_cast<const void*>(narrow.data()) : sizes.data(),
                    bytes);
  }
  call.groups = {group_memory_.get(), static_cast<Index>(sizes.size()), bytes_each};
}

const DeviceMatrix& Trial::own_workspace() {
  backend::simulate(scenario.simulation);
  const std::size_t bytes = instance.workspace_size(call);
  const DeviceMatrix& space = workspace_.emplace(
      AnyView{nullptr, ElementType::e8m0, Layout::row_major, 1, static_cast<Index>(bytes)},
      Placement{.offset = 1}, true);
  call.workspace = {const_cast<void*>(space.view().data), bytes};
  return space;
}

Info Trial::info() const {
  backend::simulate(scenario.simulation);
  return instance.info(call);
}

Status Trial::run() const {
  backend::simulate(scenario.simulation);
  const Status status = instance.run(call);
  // Later tests in this process launch kernels of their own.
  if (scenario.simulation.samples_workgroups) backend::simulate({});
  return status.ok() ? backend::synchronize(call.stream) : status;
}

HostOperand Trial::operand(bool is_b) const {
  const Scaling scaling = (is_b ? instance.b : instance.a).scaling;
  const int rows = scale_rows(scaling);
  const int depth = scale_depth(scaling);
  if (is_b) return {b_values, b_factors.values, b_blocks.values, depth, rows};
  return {a_values, a_factors.values, a_blocks.values, rows, depth};
}

std::vector<Part> Trial::parts() const {
  const detail::Extents extents{scenario.m, scenario.n, scenario.k};
  return instance.group_axis == Axis::none
             ? reference::detail::parts_of_batch(extents, scenario.batch)
             : reference::detail::parts_of_groups(extents, instance.group_axis, group_sizes_);
}

reference::detail::Arithmetic Trial::arithmetic() const {
  return reference::detail::arithmetic_of({instance.a, instance.b}, device_arch(), instance.math);
}

reference::detail::HostMatrix<reference::Estimate> Trial::product() const {
  return multiply(operand(false), operand(true), parts().front(), arithmetic());
}

testing::AssertionResult Trial::is_right() const {
  const Values actual = e.load();
  const bool is_sampled = scenario.simulation.samples_workgroups && backend::is_simulator();
  const std::vector<Part> checked = is_sampled ? written_blocks(parts(), actual) : parts();
  if (is_sampled && checked.empty()) {
    return testing::AssertionFailure() << describe(scenario) << "nothing was written";
  }
  const Axis axis = instance.group_axis;
  if ((axis == Axis::m || axis == Axis::n) &&
      !is_all_nan(actual, rest_after(checked, scenario, axis))) {
    return testing::AssertionFailure() << describe(scenario) << "E was written outside the groups";
  }

  const HostOperand left = operand(false);
  const HostOperand right = operand(true);
  std::optional<float> found;
  if (amax.matrix && call.scaling.amax != nullptr)
    found = static_cast<float>(amax.matrix->load()(0, 0));
  reference::detail::OutputCheck output({{actual}}, instance.output, e_scale.values(0, 0), found);
  for (const Part& part : checked) {
    auto results = multiply(left, right, part, arithmetic());
    if (scenario.data == Data::integers) {
      for (reference::Estimate& sum : results) sum.error = 0;
    }
    const auto finish = [&](auto sums, Index row, Index column) {
      // Tiles that a sampled run left out must still hold their poison.
      if (is_sampled && std::isnan(actual(row, column, part.matrix)))
        return reference::Estimate{NAN};
      std::array<double, max_ds> values{};
      for (std::size_t i = 0; i < d_values.size(); ++i) {
        values.at(i) = static_cast<float>(d_values[i](row, column, part.matrix) *
                                          d_factors[i].values(0, 0, part.matrix));
      }
      return instance.estimate(call, sums[0], values.data());
    };
    output.check({{{std::move(results), &right}}, left, part, arithmetic(), finish});
  }
  const reference::Verdict verdict = output.verdict();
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
  if (kernel().policy && broken) {
    GTEST_SKIP() << "built for another target: " << broken.message;
  }
}

}  // namespace wavetile::test
