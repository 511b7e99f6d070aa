// A gated B is two operands of half a tile each. They are fed side by side, so every loader and
// layout serves them as it is.
#pragma once

#include <type_traits>
#include <wavetile/gfx9/source/feed.hpp>

namespace wavetile::detail::gfx9 {

template <class Matrix>
struct Panel<Gated<Matrix>> {
  Panel<Matrix> gate;
  Panel<Matrix> up;
  int steps = gate.steps;

  WAVETILE_DEVICE void end_after(int count, int depth) {
    steps = count;
    gate.end_after(count, depth);
    up.end_after(count, depth);
  }
};

/// The rows count results.
template <class C, class Matrix>
WAVETILE_DEVICE Panel<Gated<Matrix>> panel_of(const Gated<Matrix>& operand, Index all_rows,
                                              Index all_k, Index first_row, int /*rows*/,
                                              const Work& work) {
  const auto branch = [&](const Matrix& matrix, int number) WAVETILE_INLINE_LAMBDA {
    const Index extent = operand.extent(number, all_rows);
    Index first = operand.first_row(number, first_row, C::columns);
    // A contiguous tile may end in its first half, which the second then repeats.
    if (first >= extent) first -= C::columns;
    return panel_of<C>(matrix, extent, all_k, first, existing<C::columns, true>(extent, first),
                       work);
  };
  return {branch(operand.gate, 0), branch(operand.up, 1)};
}

/// Has the members of a Feed. A buffer holds the gate's half, and then up's.
template <class Half>
class GatedFeed {
 public:
  static constexpr int bytes = 2 * Half::bytes;
  static constexpr int refill_ops = 2 * Half::refill_ops;
  static constexpr int element_loads = 2 * Half::element_loads;
  static constexpr bool loads_in_groups = Half::loads_in_groups;
  static constexpr bool converts = Half::converts;
  static constexpr int direct_loads = 2 * Half::direct_loads;

  template <class Panels>
  WAVETILE_DEVICE static int reachable_steps(const Panels& panels) {
    return min(Half::reachable_steps(panels.gate), Half::reachable_steps(panels.up));
  }

  template <class Matrix>
  WAVETILE_DEVICE explicit GatedFeed(const Panel<Gated<Matrix>>& panels)
      : gate_(panels.gate), up_(panels.up) {}

  WAVETILE_DEVICE void request_first_step(unsigned char* buffer) {
    gate_.request_first_step(buffer);
    up_.request_first_step(buffer + Half::bytes);
  }

  WAVETILE_DEVICE void write_step(unsigned char* buffer, bool is_first) {
    gate_.write_step(buffer, is_first);
    up_.write_step(buffer + Half::bytes, is_first);
  }

  WAVETILE_DEVICE void stage_next_step(int slot, bool exists) {
    gate_.stage_next_step(slot, exists);
    up_.stage_next_step(slot, exists);
  }

  template <class... Rest>
  WAVETILE_DEVICE void refill_elements(unsigned char* buffer, const Rest&... rest) {
    gate_.refill_elements(buffer, rest...);
    up_.refill_elements(buffer + Half::bytes, rest...);
  }

  template <class... Rest>
  WAVETILE_DEVICE void refill_scales(unsigned char* buffer, const Rest&... rest) {
    gate_.refill_scales(buffer, rest...);
    up_.refill_scales(buffer + Half::bytes, rest...);
  }

  WAVETILE_DEVICE void write_oldest(unsigned char* buffer) {
    gate_.write_oldest(buffer);
    up_.write_oldest(buffer + Half::bytes);
  }

  template <class Fragment, int Count>
  WAVETILE_DEVICE void read(Array<Fragment, Count>& fragments, int slice) const {
    gate_.read(fragments, slice);
    up_.read(fragments, slice, Count / 2);
  }

 private:
  Half gate_;
  Half up_;
};

template <class C, class Side, Access Wanted,
          class Branch =
              Feed<C, Side, may_load_wide<typename Side::Operand> ? Wanted : Access::last_resort>>
using FeedOf = std::conditional_t<Side::branches == 1, Branch, GatedFeed<Branch>>;

}  // namespace wavetile::detail::gfx9
