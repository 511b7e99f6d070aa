// Runs one tile of each default kernel on the simulator, and prints a line with its bank conflicts.
#include <cstdint>
#include <iostream>
#include <vector>

#include "probe.hpp"

namespace wavetile::probe {
namespace {

/// An action for `dispatch` that takes `Choice` whatever the cost model says.
template <class Choice>
struct RunOnly : detail::Launch {
  template <class Picker, class Call, class Op>
  [[nodiscard]] Status go(const Call& problem, const Op& op, detail::Turn turn) const {
    return Launch::go<RunOnly>(problem, op, turn);
  }

  template <class Call, class Use>
  static Status pick(const Call& problem, const detail::Device& device, int split_k, Use use) {
    const auto& aligned = detail::facts_on<Choice, Call>(device.arch);
    const auto& facts = detail::gfx9::suits_wide_kernel(problem, aligned.policy.tile)
                            ? aligned
                            : detail::facts_on<detail::gfx9::Unaligned<Choice>, Call>(device.arch);
    return use(Choice{}, facts,
               detail::plan_of<Choice, Call>(facts, workload_of(problem, device), split_k));
  }
};

/// Three steps visit both buffers, and leave the loop by its longer way.
template <int Number>
Status run_one_tile() {
  constexpr bool is_aligned = Number != detail::gfx9::unaligned_default;
  constexpr Shape tile = default_policy<Number>.tile;
  // Floats always start on a dword, so only their extents can leave the grid.
  constexpr bool has_floats = bit_width(Problem::traits.a.type) >= 32;
  constexpr int offset = is_aligned || has_floats ? 0 : 2;
  constexpr int cut = !is_aligned && has_floats ? 1 : 0;

  const DeviceBuffer<std::uint8_t> zeros(std::vector<std::uint8_t>(std::size_t{1} << 20));
  const DeviceBuffer rows(std::vector<int>{tile.m - cut});
  DeviceBuffer<T> e(2 * tile.m * tile.n);
  const Options options{.split_k = 1};
  const RunOnly<detail::Default<is_aligned ? Number : 0, PROBE_MATH>> action{{options}};
  return with_arguments(
      zeros.data() + offset, zeros.data(), rows.data(), reinterpret_cast<const T*>(zeros.data()),
      e.data(), tile.m - cut, tile.n / branches - cut, 3 * tile.k - cut,
      [&](const auto& order, const auto& a, const auto& b, const auto& result, const auto& fusion) {
        return detail::dispatch(action, detail::built_in<PROBE_MATH>(order, result, fusion), a, b);
      });
}

}  // namespace
}  // namespace wavetile::probe

int main() try {
  bool has_failed = false;
  wavetile::detail::static_for<wavetile::probe::default_count>([&](auto number) {
    const wavetile::Status status = wavetile::probe::run_one_tile<number.value>();
    if (!status.ok()) std::cerr << status.message() << '\n';
    has_failed |= !status.ok();
    std::cout << wavetile::sim::take_counters().lds_bank_conflicts << '\n';
  });
  return has_failed ? 1 : 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
