// Everything that brings one operand's K steps into its two LDS buffers: elements and scales.
#pragma once

#include <type_traits>
#include <wavetile/gfx9/direct_tile.hpp>
#include <wavetile/gfx9/loader.hpp>
#include <wavetile/gfx9/scales.hpp>
#include <wavetile/gfx9/scheduler.hpp>
#include <wavetile/gfx9/staging.hpp>

namespace wavetile::detail::gfx9 {

struct NoScaleLoader {
  static constexpr int loads = 0;

  template <class Operand>
  WAVETILE_DEVICE explicit NoScaleLoader(const Panel<Operand>& /*panel*/) {}
  WAVETILE_DEVICE static void fetch_last_step() {}
  WAVETILE_DEVICE static void fetch_next_step(bool /*exists*/) {}
  WAVETILE_DEVICE float operator[](int /*i*/) const { return 1; }
};

/// What passes through registers is fetched one step before it is written. Elements that go
/// straight into LDS are fetched when their buffer is free.
template <class C, class Side>
class Feed {
  using Operand = typename Side::Operand;
  using Tile = LdsTile<C, Side>;
  using Scales = ScaleTile<C, Side>;
  using Map =
      std::conditional_t<C::is_async, DirectMap<Tile, C::threads>, Staging<Tile, C::threads>>;
  using Loader = std::conditional_t<C::access == Access::wide, WideLoader<Operand, Tile, Map>,
                                    ElementLoader<Operand, Tile, Map>>;
  static constexpr bool folds_scales = Side::scale_use == ScaleUse::folded;

  WAVETILE_DEVICE static auto scale_loader_of(const Panel<Operand>& panel) {
    if constexpr (Side::scale_use == ScaleUse::none) {
      return NoScaleLoader(panel);
    } else if constexpr (folds_scales) {
      return ScaleLoader<Operand, C::tile.k, Map::runs, Map::place_of_run>(panel);
    } else {
      return ScaleLoader<Operand, C::tile.k, Scales::per_thread, Scales::place_of>(panel);
    }
  }

  using ScalesLoader = decltype(scale_loader_of(std::declval<Panel<Operand>>()));

 public:
  /// Of one buffer: the elements, and then their scales.
  static constexpr int bytes = Tile::bytes + Scales::bytes;
  static constexpr Refill refill_mix{Map::lds_writes + Scales::per_thread,
                                     Loader::loads + ScalesLoader::loads};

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
      loader_.fetch_last_step(staged_);
    }
    scales_.fetch_last_step();
  }

  /// Moves what waits in registers to `buffer`.
  WAVETILE_DEVICE void write(unsigned char* buffer) const {
    if constexpr (!C::is_async) {
      Map::write(buffer, staged_, [&](int run) WAVETILE_INLINE_LAMBDA {
        return folds_scales ? static_cast<float>(scales_[folds_scales ? run : 0]) : 1.0F;
      });
    }
    if constexpr (Scales::per_thread > 0) Scales::write(buffer + Tile::bytes, scales_);
  }

  /// Fetches the next step's share of what passes through registers.
  WAVETILE_DEVICE void stage_next_step(bool exists) {
    if constexpr (!C::is_async) loader_.fetch_next_step(staged_, exists);
    scales_.fetch_next_step(exists);
  }

  /// Puts the next step in `buffer`. `steps_left` counts that one and those after it.
  WAVETILE_DEVICE void refill(unsigned char* buffer, int steps_left) {
    write(buffer);
    stage_next_step(steps_left > 1);
    if constexpr (C::is_async) {
      unsigned char* first = buffer + wave_offset_;
      loader_.fetch_next_step(first, steps_left > 0);
    }
  }

 private:
  Loader loader_;
  ScalesLoader scales_;
  typename Map::Registers staged_;
  int wave_offset_ = 0;
};

}  // namespace wavetile::detail::gfx9
