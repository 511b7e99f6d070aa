// Everything that brings one operand's K steps into LDS: elements and scales.
#pragma once

#include <type_traits>
#include <wavetile/gfx9/direct_tile.hpp>
#include <wavetile/gfx9/element_loader.hpp>
#include <wavetile/gfx9/loader.hpp>
#include <wavetile/gfx9/scales.hpp>
#include <wavetile/gfx9/scheduler.hpp>
#include <wavetile/gfx9/shifting_loader.hpp>
#include <wavetile/gfx9/staging.hpp>

namespace wavetile::detail::gfx9 {

struct NoScaleLoader {
  static constexpr int loads = 0;

  struct Registers {
    WAVETILE_DEVICE float operator[](int /*i*/) const { return 1; }
  };

  template <class Operand>
  WAVETILE_DEVICE explicit NoScaleLoader(const Panel<Operand>& /*panel*/) {}
  WAVETILE_DEVICE static void fetch_last_step(Registers& /*registers*/) {}
  WAVETILE_DEVICE static void fetch_next_step(Registers& /*registers*/, bool /*exists*/) {}
};

/// What passes through registers waits there in slots, which the steps take in turn. Elements that
/// go straight into LDS are fetched when their buffer is free.
template <class C, class Side, bool ByElement = !may_load_wide<typename Side::Operand>>
class Feed {
  using Operand = typename Side::Operand;
  using Tile = LdsTile<C, Side>;
  using Scales = ScaleTile<C, Side>;
  using Map =
      std::conditional_t<C::is_async, DirectMap<Tile, C::threads>, Staging<Tile, C::threads>>;
  using BufferLoader = std::conditional_t<C::access == Access::wide, WideLoader<Operand, Tile, Map>,
                                          ShiftingLoader<Operand, Tile, Map>>;
  using Loader = std::conditional_t<ByElement, ElementLoader<Operand, Tile, Map>, BufferLoader>;
  static constexpr bool folds_scales = Side::scale_use == ScaleUse::folded;

  WAVETILE_DEVICE static auto scale_loader_of(const Panel<Operand>& panel) {
    if constexpr (Side::scale_use == ScaleUse::none) {
      return NoScaleLoader(panel);
    } else if constexpr (folds_scales) {
      return ScaleLoader<Operand, C::access, C::tile.k, Map::runs, Map::place_of_run>(panel);
    } else {
      return ScaleLoader<Operand, C::access, C::tile.k, Scales::per_thread, Scales::place_of>(
          panel);
    }
  }

  using ScalesLoader = decltype(scale_loader_of(std::declval<Panel<Operand>>()));

 public:
  /// Of one buffer: the elements, and then their scales.
  static constexpr int bytes = Tile::bytes + Scales::bytes;
  static constexpr Refill refill_mix{Map::lds_writes + Scales::per_thread,
                                     Loader::loads + ScalesLoader::loads};

  static constexpr bool is_by_element = ByElement;

  /// How many of the panel's steps, from the first on, it can fetch.
  WAVETILE_DEVICE static int reachable_steps(const Panel<Operand>& panel) {
    if constexpr (ByElement || C::access == Access::wide) {
      return panel.steps;
    } else {
      return Loader::reachable_steps(panel);
    }
  }

  WAVETILE_DEVICE explicit Feed(const Panel<Operand>& panel)
      : loader_(panel), scales_(scale_loader_of(panel)) {
    if constexpr (C::is_async) {
      wave_offset_ =
          __builtin_amdgcn_readfirstlane(static_cast<int>(wave_id())) * wave_size * chunk_bytes;
    }
  }

  WAVETILE_DEVICE void request_first_step([[maybe_unused]] unsigned char* buffer) {
    if constexpr (C::is_async) {
      unsigned char* first = buffer + wave_offset_;
      loader_.fetch_last_step(first);
    } else {
      loader_.fetch_last_step(slots_[0].elements);
    }
    scales_.fetch_last_step(slots_[0].scales);
  }

  WAVETILE_DEVICE void write_first_step(unsigned char* buffer) const {
    write(buffer, slots_[0], true);
  }

  /// Fetches the next step's share of what passes through registers.
  WAVETILE_DEVICE void stage_next_step(int slot, bool exists) {
    if constexpr (!C::is_async) loader_.fetch_next_step(slots_[slot].elements, exists);
    scales_.fetch_next_step(slots_[slot].scales, exists);
  }

  /// Puts the step in `slot` in `buffer`. `steps_left` counts that one and those after it.
  WAVETILE_DEVICE void refill(unsigned char* buffer, int slot, int steps_left) {
    write(buffer, slots_[slot]);
    stage_next_step(slot, steps_left > depth);
    if constexpr (C::is_async) {
      unsigned char* first = buffer + wave_offset_;
      loader_.fetch_next_step(first, steps_left > 0);
    }
  }

  /// After whole turns, the oldest step is in slot 1. The others move up, as a loop cannot index
  /// registers.
  WAVETILE_DEVICE void write_oldest(unsigned char* buffer) {
    write(buffer, slots_[1]);
    WAVETILE_UNROLL
    for (int slot = 1; slot + 1 < depth; ++slot) slots_[slot] = slots_[slot + 1];
  }

 private:
  static constexpr int depth = C::staged_steps;

  struct Slot {
    typename Loader::Registers elements;
    typename ScalesLoader::Registers scales;
  };

  WAVETILE_DEVICE void write(unsigned char* buffer, const Slot& slot,
                             [[maybe_unused]] bool is_last_step = false) const {
    if constexpr (!C::is_async) {
      Map::write(buffer, loader_.pieces_of(slot.elements, is_last_step),
                 [&](int run) WAVETILE_INLINE_LAMBDA {
                   return folds_scales ? static_cast<float>(slot.scales[folds_scales ? run : 0])
                                       : 1.0F;
                 });
    }
    if constexpr (Scales::per_thread > 0) Scales::write(buffer + Tile::bytes, slot.scales);
  }

  Loader loader_;
  ScalesLoader scales_;
  Array<Slot, depth> slots_{};
  int wave_offset_ = 0;
};

}  // namespace wavetile::detail::gfx9
