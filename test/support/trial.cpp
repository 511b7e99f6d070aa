#include "trial.hpp"

#include <cmath>
#include <random>
#include <wavetile/core/resolve.hpp>
#include <wavetile/reference/verdict.hpp>

namespace wavetile::test {
namespace {

using detail::concat;

Arch device_arch() { return backend::arch().value_or(Arch::gfx942); }

detail::Resolution resolution_of(const Instance& instance) {
  return resolve(instance.policy.value_or(Policy{}), instance.e_layout, device_arch(),
                 instance.traits);
}

Scenario fitted(Scenario scenario, const Instance& instance) {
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
      a({nullptr, kernel.input, kernel.a_layout, scenario.m, scenario.k}, scenario.a, false),
      b({nullptr, kernel.input, kernel.b_layout, scenario.k, scenario.n}, scenario.b, false),
      e({nullptr, kernel.output, kernel.e_layout, scenario.m, scenario.n}, scenario.e, true),
      call{.a = a.view(), .b = b.view(), .e = e.view(), .ds = {}, .alpha = 0.5F, .beta = -2} {
  std::mt19937 generator(scenario.seed);
  // Products come out near 1, where the activations bend.
  fill(a_values, scenario.data, 2, generator);
  fill(b_values, scenario.data, 2 / std::sqrt(static_cast<double>(scenario.k + 1)), generator);
  for (const DSpec& spec : instance.ds) {
    const AnyView view =
        ds.emplace_back(shape_of(spec, scenario.m, scenario.n), scenario.d, false).view();
    call.ds.at(d_values.size()) = view;
    fill(d_values.emplace_back(view.rows, view.columns), scenario.data, 2, generator);
  }
  store_inputs();
}

void Trial::store_inputs() {
  a.store(a_values);
  b.store(b_values);
  for (std::size_t i = 0; i < ds.size(); ++i) ds[i].store(d_values[i]);
  reference::detail::flush_as_target_does(a_values, instance.input, device_arch());
  reference::detail::flush_as_target_does(b_values, instance.input, device_arch());
}

Status Trial::run() const {
  backend::simulate(scenario.simulation);
  const Status status = instance.run(call);
  return status.ok() ? backend::synchronize(call.stream) : status;
}

testing::AssertionResult Trial::is_right() const {
  const auto product = reference::detail::multiply(a_values, b_values);
  const Values actual = e.load();
  const auto expected = [&](Index row, Index column) -> reference::Estimate {
    // Tiles that a sampled run left out must still hold their poison.
    const bool is_sampled = scenario.simulation.samples_workgroups && backend::is_simulator();
    if (is_sampled && std::isnan(actual(row, column))) return {actual(row, column)};
    std::array<double, max_ds> values{};
    for (std::size_t i = 0; i < d_values.size(); ++i) values.at(i) = d_values[i](row, column);
    reference::Estimate sum = product(row, column);
    if (scenario.data == Data::integers) sum.error = 0;
    return instance.estimate(call, sum, values.data());
  };
  const reference::Verdict verdict = reference::detail::compare(actual, instance.output, expected);
  if (!verdict.ok()) return testing::AssertionFailure() << describe(scenario) << verdict.message();
  if (!e.is_padding_intact()) {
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
