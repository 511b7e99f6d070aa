// The order of a slice's multiplies and of the work that runs in their shadow: loads, LDS accesses
// and conversions. That work comes in operations (ops), each of one instruction or a few.
//
// `intrawave`: the ops are spread evenly among the multiplies, so that one wave alone keeps both
// the memory and the matrix unit busy. The order is pinned, since clang gives up on one that is
// merely requested, with sched_group_barrier, as soon as registers are scarce.
//
// `interwave`: the multiplies stay together and run at raised priority, so that a wave which has
// begun them keeps its SIMD, and the others there do their loads meanwhile.
#pragma once

#include <wavetile/gfx9/warp/interleave.hpp>
#include <wavetile/gfx9/warp/slice_reader.hpp>
#include <wavetile/gfx9/warp/warp_tile.hpp>

namespace wavetile::detail::gfx9 {

/// The ops that a load counts as, so that every second load is followed by a multiply. If there
/// are too few multiplies for that, the loads get most of them.
constexpr int load_weight(int multiplies, int loads, int other_ops) {
  return loads == 0 ? 1 : ceil_div(other_ops, max(2 * multiplies - loads, 1));
}

/// The multiplies of one slice. They are issued in order: by `cover` and then `finish`, or all at
/// once.
template <class C>
class Multiplies {
  using Wave = WarpTile<C>;
  static constexpr bool is_interwave = C::policy.scheduler == Scheduler::interwave;

 public:
  static constexpr int count = Wave::multiplies;
  /// The others stay bare, to cover the latency of the last LDS access.
  static constexpr int covering = is_interwave ? count : count - count / 6;
  /// Those that LDS reads get beside a refill, which takes longer. Promotion leaves the refill none
  /// to spare for lifting, as its multiplies come in chains. With their scaling, its bare ones
  /// hide more, so its reads begin later and can reuse registers.
  static constexpr int covering_reads = is_interwave ? 0
                                        : Promotion<C>::is_needed
                                            ? min(Wave::read_ops, covering / 2 - (count - covering))
                                            : min(SliceReader<C>::ops, covering / 2);
  /// Whether enough stay bare for all reads to land.
  static constexpr bool covers_latency = C::chip.has_matrix_unit && count - covering >= 4;

  WAVETILE_DEVICE Multiplies(typename C::Accumulators& sums, const typename Wave::Slice& slice)
      : sums_(sums), slice_(slice) {}

  /// Issues those from `Begin` to `End` beside `work(interleave)`, in which all lanes call
  /// `interleave()` `Ops` times. `Loads` of those follow loads that would otherwise bunch up.
  template <int Ops, int Begin, int End, int Loads = 0, class Work>
  WAVETILE_DEVICE void cover(const Work& work) {
    if constexpr (is_interwave) {
      work(NoInterleave{});
      issue<Begin, End>();
    } else if constexpr (!C::chip.has_matrix_unit) {
      pin_order();
      work(NoInterleave{});
      issue<Begin, End>();
      request_interleaving<Ops>();
    } else {
      constexpr int weight = load_weight(End - Begin, Loads, Ops - Loads);
      constexpr int total = Ops + (weight - 1) * Loads;
      int passed = 0;
      int end = Begin;
      work([&](After part = After::other_work) WAVETILE_INLINE_LAMBDA {
        const int first = end;
        passed += part == After::load ? weight : 1;
        end = Begin + ceil_div((End - Begin) * passed, total);
        pin_order();
        repeat<ceil_div((End - Begin) * weight, total)>([&](int i) WAVETILE_INLINE_LAMBDA {
          if (first + i < end) issue_one(first + i);
        });
      });
    }
  }

  /// Issues the bare ones.
  WAVETILE_DEVICE void finish() { issue<covering, count>(); }

  WAVETILE_DEVICE void issue_all() { issue<0, count>(); }

 private:
  template <int Begin, int End>
  WAVETILE_DEVICE void issue() {
    if constexpr (Begin < End) {
      set_priority<1>();
      WAVETILE_UNROLL
      for (int index = Begin; index < End; ++index) issue_one(index);
      set_priority<0>();
    }
  }

  WAVETILE_DEVICE void issue_one(int index) {
    Wave::multiply(sums_, slice_, unscaled_, index);
    if constexpr (C::chip.has_matrix_unit) pin_order();
  }

  /// The vector unit has thousands of multiplies, which would take clang too long to pin.
  template <int Count>
  WAVETILE_DEVICE static void request_interleaving() {
    constexpr int valu = 0x2;
    constexpr int global_or_lds = 0x10 | 0x80;
    repeat<Count>([](int /*index*/) WAVETILE_INLINE_LAMBDA {
      __builtin_amdgcn_sched_group_barrier(global_or_lds, 1, 0);
      __builtin_amdgcn_sched_group_barrier(valu, 2, 0);
    });
    pin_order();
  }

  WAVETILE_DEVICE static void pin_order() { __builtin_amdgcn_sched_barrier(0); }

  template <short Priority>
  WAVETILE_DEVICE static void set_priority() {
    if constexpr (is_interwave) {
      pin_order();
      __builtin_amdgcn_s_setprio(Priority);
      pin_order();
    }
  }

  typename C::Accumulators& sums_;
  const typename Wave::Slice& slice_;
  typename Wave::Unscaled unscaled_{};
};

}  // namespace wavetile::detail::gfx9
