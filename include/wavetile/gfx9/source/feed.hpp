// Everything that brings one operand's K steps into LDS: elements and scales.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/gfx9/source/element_loader.hpp>
#include <wavetile/gfx9/source/fragment_map.hpp>
#include <wavetile/gfx9/source/gathering_loader.hpp>
#include <wavetile/gfx9/source/loader.hpp>
#include <wavetile/gfx9/source/scales.hpp>
#include <wavetile/gfx9/source/shifting_loader.hpp>
#include <wavetile/gfx9/source/staging.hpp>
#include <wavetile/gfx9/warp/direct_tile.hpp>
#include <wavetile/gfx9/warp/interleave.hpp>

namespace wavetile::detail::gfx9 {

struct NoScaleLoader {
  static constexpr int count = 0;

  struct Registers {
    WAVETILE_DEVICE float operator[](int /*i*/) const { return 1; }
  };

  template <class Operand>
  WAVETILE_DEVICE explicit NoScaleLoader(const Panel<Operand>& /*panel*/) {}
  WAVETILE_DEVICE static void fetch_last_step(Registers& /*registers*/) {}
  WAVETILE_DEVICE static void fetch(Registers& /*registers*/, int /*i*/, bool /*exists*/) {}
  WAVETILE_DEVICE static void fetch_early(Registers& /*registers*/, int /*i*/, bool /*exists*/) {}
  WAVETILE_DEVICE static void advance() {}
};

/// The registers that stand in for a buffer.
template <class Map>
struct StepOf {
  struct Type {};
};

template <class C, class Side>
struct StepOf<FragmentMap<C, Side>> {
  using Type = typename FragmentMap<C, Side>::Step;
};

/// What passes through registers waits there in slots, which the steps take in turn. Elements that
/// go straight into LDS are fetched when their buffer is free.
template <class C, class Side, Access LoadAccess>
class Feed {
  using Operand = typename Side::Operand;
  static constexpr bool is_aligned = LoadAccess == Access::wide;
  /// Only offsets that are the same in every step, and small, can follow an index.
  static constexpr bool by_element =
      (LoadAccess == Access::last_resort && !is_prepacked<Operand>) ||
      (is_indexed<Operand> && !is_aligned);
  static constexpr bool is_wide = is_aligned || is_prepacked<Operand>;
  using Tile = LdsTile<C, Side>;
  using Scales = ScaleTile<C, Side>;
  using Map = std::conditional_t<
      C::is_async, DirectMap<Tile, C::threads>,
      std::conditional_t<Side::skips_lds, FragmentMap<C, Side>, Staging<Tile, C::threads>>>;
  using BufferLoader = std::conditional_t<is_wide, WideLoader<Operand, Tile, Map>,
                                          ShiftingLoader<Operand, Tile, Map>>;
  using StridedLoader =
      std::conditional_t<by_element, ElementLoader<Operand, Tile, Map>, BufferLoader>;
  using Loader =
      std::conditional_t<is_gathered<Operand>, GatheringLoader<Operand, Tile, Map>, StridedLoader>;
  static constexpr bool folds_scales = Side::scales_elements;
  static constexpr bool has_zeros = detail::has_zeros(Operand::scaling);

  WAVETILE_DEVICE static auto scale_loader_of(const Panel<Operand>& panel) {
    if constexpr (Side::scale_use == ScaleUse::none) {
      return NoScaleLoader(panel);
    } else if constexpr (folds_scales) {
      return ScaleLoader<Operand, is_aligned, C::tile.k, Map::groups, Map::place_of_group>(panel);
    } else {
      return ScaleLoader<Operand, is_aligned, C::tile.k, Scales::per_thread, Scales::place_of>(
          panel);
    }
  }

  WAVETILE_DEVICE static auto zero_loader_of(const Panel<Operand>& panel) {
    if constexpr (has_zeros) {
      return ScaleLoader<Operand, is_aligned, C::tile.k, Map::groups, Map::place_of_group, true>(
          panel);
    } else {
      return NoScaleLoader(panel);
    }
  }

  using ZerosLoader = decltype(zero_loader_of(std::declval<Panel<Operand>>()));
  using ScalesLoader = decltype(scale_loader_of(std::declval<Panel<Operand>>()));

 public:
  /// Of one buffer: the elements, and then their scales.
  static constexpr int bytes = Tile::bytes + Scales::bytes;
  /// Of `refill_elements` and `refill_scales` together.
  static constexpr int refill_ops =
      Map::write_ops + Map::vectors + ScalesLoader::count + ZerosLoader::count;
  static constexpr int element_loads = Map::vectors;
  /// Whether several loads follow each other, as their registers are free only together.
  static constexpr bool loads_in_groups = Map::vectors_per_thread_tile > 1;
  static constexpr bool converts = Map::converts;
  /// The loads straight into LDS that every wave issues for a step.
  static constexpr int direct_loads = C::is_async ? Tile::bytes / chunk_bytes / C::threads : 0;

  /// How many of the panel's steps, from the first on, it can fetch.
  WAVETILE_DEVICE static int reachable_steps(const Panel<Operand>& panel) {
    if constexpr (by_element || is_gathered<Operand> || is_wide) {
      return panel.steps;
    } else {
      return Loader::reachable_steps(panel);
    }
  }

  WAVETILE_DEVICE explicit Feed(const Panel<Operand>& panel)
      : loader_(panel), scales_(scale_loader_of(panel)), zeros_(zero_loader_of(panel)) {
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
    zeros_.fetch_last_step(slots_[0].zeros);
  }

  /// Puts the step in slot 0 in `buffer`, and loads nothing.
  WAVETILE_DEVICE void write_step(unsigned char* buffer, bool is_first) {
    write(buffer, slots_[0], is_first);
  }

  /// Fetches the next step's share of what passes through registers.
  WAVETILE_DEVICE void stage_next_step(int slot, bool exists) {
    WAVETILE_UNROLL
    for (int i = 0; i < ScalesLoader::count; ++i)
      scales_.fetch_early(slots_[slot].scales, i, exists);
    scales_.advance();
    if constexpr (has_zeros) {
      WAVETILE_UNROLL
      for (int i = 0; i < ZerosLoader::count; ++i)
        zeros_.fetch_early(slots_[slot].zeros, i, exists);
      zeros_.advance();
    }
    if constexpr (!C::is_async) {
      WAVETILE_UNROLL
      for (int vector = 0; vector < Map::vectors; ++vector)
        loader_.fetch_vector(slots_[slot].elements, vector, exists);
      loader_.advance();
    }
  }

  /// Puts the step in `slot` in `buffer`. `steps_left` counts that one and those after it. A
  /// register is loaded again as soon as it is free, so that each load has a whole step to land.
  template <class Interleave>
  WAVETILE_DEVICE void refill_elements(unsigned char* buffer, int slot, int steps_left,
                                       const Interleave& interleave) {
    if constexpr (C::is_async) {
      unsigned char* first = buffer + wave_offset_;
      repeat<Map::vectors>([&](int vector) WAVETILE_INLINE_LAMBDA {
        loader_.fetch_vector(first, vector, steps_left > 0);
        interleave();
      });
    } else {
      Slot& staged = slots_[slot];
      if constexpr (!Map::converts) wait_for_all(staged);
      repeat<Map::passes>([&](int pass) WAVETILE_INLINE_LAMBDA {
        if constexpr (Map::converts && !by_element) hold_back(staged, pass);
        write_thread_tile(buffer, staged, pass, false, interleave);
        if constexpr (folds_scales) refetch(scales_, staged.scales, pass, steps_left, interleave);
        if constexpr (has_zeros) refetch(zeros_, staged.zeros, pass, steps_left, interleave);
        repeat<Map::vectors_per_thread_tile>([&](int vector) WAVETILE_INLINE_LAMBDA {
          loader_.fetch_vector(staged.elements, pass * Map::vectors_per_thread_tile + vector,
                               steps_left > depth);
          interleave(After::load);
        });
      });
    }
    loader_.advance();
  }

  /// Then the same for the scales that LDS holds.
  template <class Interleave>
  WAVETILE_DEVICE void refill_scales(unsigned char* buffer, int slot, int steps_left,
                                     const Interleave& interleave) {
    repeat<Scales::per_thread>([&](int i) WAVETILE_INLINE_LAMBDA {
      Scales::write(buffer + Tile::bytes, i, slots_[slot].scales[i]);
      scales_.fetch(slots_[slot].scales, i, steps_left > depth);
      if constexpr (C::lifts && Scales::per_thread > 0) slots_[slot].scales.widen_with_load(i);
      interleave();
    });
    scales_.advance();
    zeros_.advance();
  }

  /// After whole iterations, the oldest step is in slot 1. The others move up, as a loop cannot
  /// index registers.
  WAVETILE_DEVICE void write_oldest(unsigned char* buffer) {
    write(buffer, slots_[1]);
    WAVETILE_UNROLL
    for (int slot = 1; slot + 1 < depth; ++slot) slots_[slot] = slots_[slot + 1];
  }

  /// If the elements skip LDS: a slice of the step that was written last.
  template <class Fragments>
  WAVETILE_DEVICE void read(Fragments& fragments, int slice, int first = 0) const {
    Map::read(step_, &fragments[first], slice);
  }

 private:
  static constexpr int depth = C::staged_steps;

  struct Slot {
    typename Loader::Registers elements;
    typename ScalesLoader::Registers scales;
    [[no_unique_address]] typename ZerosLoader::Registers zeros;
  };

  /// The scales, or the zeros, of one thread tile.
  template <class Own, class Interleave>
  WAVETILE_DEVICE static void refetch(const Own& loader, typename Own::Registers& registers,
                                      int pass, int steps_left, const Interleave& interleave) {
    repeat<Map::groups_per_thread_tile>([&](int i) WAVETILE_INLINE_LAMBDA {
      loader.fetch(registers, pass * Map::groups_per_thread_tile + i, steps_left > depth);
      if constexpr (C::lifts) registers.widen_with_load(pass * Map::groups_per_thread_tile + i);
      interleave();
    });
  }

  WAVETILE_DEVICE void write(unsigned char* buffer, const Slot& slot,
                             [[maybe_unused]] bool is_last_step = false) {
    if constexpr (!C::is_async) {
      repeat<Map::passes>([&](int pass) WAVETILE_INLINE_LAMBDA {
        write_thread_tile(buffer, slot, pass, is_last_step, NoInterleave{});
      });
    }
    WAVETILE_UNROLL
    for (int i = 0; i < Scales::per_thread; ++i)
      Scales::write(buffer + Tile::bytes, i, slot.scales[i]);
  }

  /// Mere copies follow each other so closely that one wait, for the newest, serves them all.
  WAVETILE_DEVICE static void wait_for_all(const Slot& slot) {
    compute_by_now(slot.elements[Map::vectors - 1][Loader::words - 1]);
    // Shifts and transposes would move in front of it, each with a wait of its own.
    if constexpr ((!is_wide || loads_in_groups) && C::chip.has_matrix_unit)
      __builtin_amdgcn_sched_barrier(0);
  }

  /// Else clang may convert it sooner, and so wait for loads that should stay in flight. The
  /// newest comes first, as its wait serves the others. Single vectors share one in pairs.
  WAVETILE_DEVICE static void hold_back(Slot& slot, int pass) {
    constexpr int passes = Map::vectors_per_thread_tile == 1 && Map::passes % 2 == 0 ? 2 : 1;
    if (pass % passes != 0) return;
    repeat<passes * Map::vectors_per_thread_tile>([&](int vector) WAVETILE_INLINE_LAMBDA {
      auto& words = slot.elements[(pass + passes) * Map::vectors_per_thread_tile - 1 - vector];
      repeat<Loader::words>(
          [&](int i) WAVETILE_INLINE_LAMBDA { words[i] = afresh<std::uint32_t>(words[i]); });
    });
  }

  template <class Interleave>
  WAVETILE_DEVICE void write_thread_tile([[maybe_unused]] unsigned char* buffer, const Slot& slot,
                                         int pass, bool is_last_step,
                                         const Interleave& interleave) {
    const auto group_of = [&](int group) WAVETILE_INLINE_LAMBDA {
      Group own{{1, 1}, has_zeros ? static_cast<float>(slot.zeros[has_zeros ? group : 0]) : 0, 0};
      if constexpr (folds_scales) {
        own.code = slot.scales.code(group);
        if constexpr (Side::scale_use == ScaleUse::folded) {
          own.scale = folded_scale<typename Operand::Element, C::route.fold_exponent()>(own.code);
        } else {
          const float scale = from_code<ScaleOf<Operand::scaling>>(own.code);
          own.scale = {scale, scale};
        }
      }
      return own;
    };
    if constexpr (Side::skips_lds) {
      Map::write(step_, pass, slot.elements, group_of, interleave);
    } else {
      typename Map::ThreadTile vectors;
      repeat<Map::vectors_per_thread_tile>([&](int i) WAVETILE_INLINE_LAMBDA {
        vectors[i] =
            loader_.vector_of(slot.elements, pass * Map::vectors_per_thread_tile + i, is_last_step);
      });
      Map::write(buffer, pass, vectors, group_of, interleave);
    }
  }

  Loader loader_;
  ScalesLoader scales_;
  [[no_unique_address]] ZerosLoader zeros_;
  Array<Slot, depth> slots_{};
  int wave_offset_ = 0;
  [[no_unique_address]] typename StepOf<Map>::Type step_{};
};

}  // namespace wavetile::detail::gfx9
