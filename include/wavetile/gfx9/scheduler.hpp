// `intrawave`: asks the compiler to spread a slice's memory instructions evenly among its
// multiplies, so that one wave alone keeps both the memory and the matrix unit busy.
//
// `interwave`: a slice's multiplies stay together and run at raised priority, so that a wave which
// has begun them keeps its SIMD, and the others there do their loads meanwhile.
#pragma once

#include <cstdint>
#include <wavetile/core/policy.hpp>
#include <wavetile/gfx9/wave.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail::gfx9 {

/// The instructions that put one operand's next step in LDS.
struct Refill {
  int lds_writes = 0;
  int loads = 0;

  [[nodiscard]] constexpr int count() const { return lds_writes + loads; }
};

/// The instructions of one slice.
struct Mix {
  bool uses_mfma = true;
  int multiplies = 0;
  int lds_reads = 0;
  Refill a{};
  Refill b{};
  bool reads_what_it_writes = false;

  [[nodiscard]] constexpr int memory_instructions() const {
    return lds_reads + a.count() + b.count();
  }
};

/// The masks of sched_group_barrier.
struct Unit {
  static constexpr int valu = 0x2;
  static constexpr int mfma = 0x8;
  static constexpr int global_read = 0x20;
  static constexpr int lds_read = 0x100;
  static constexpr int lds_write = 0x200;
};

/// LDS reads come as early as they can, since the next slice waits for them. A load must follow the
/// LDS writes that empty its registers.
constexpr int unit_of(const Mix& mix, int position) {
  if (mix.reads_what_it_writes) position = (position + mix.lds_reads) % mix.memory_instructions();
  const int first_of_b = mix.lds_reads + mix.a.count();
  if (position < mix.lds_reads) return Unit::lds_read;
  if (position < mix.lds_reads + mix.a.lds_writes) return Unit::lds_write;
  if (position < first_of_b) return Unit::global_read;
  return position < first_of_b + mix.b.lds_writes ? Unit::lds_write : Unit::global_read;
}

template <Mix M>
WAVETILE_DEVICE void spread_evenly() {
  constexpr int count = M.memory_instructions();
  // The last multiplies stay bare, to cover the latency of the last LDS access. On the vector unit
  // that is most of them: ordering hundreds of instructions takes the compiler long, and spills.
  constexpr int spread =
      min(M.multiplies - M.multiplies / 4, M.uses_mfma ? M.multiplies : 2 * count);
  constexpr int ordered = M.uses_mfma ? M.multiplies : spread;
  static_for<count>([](auto position) WAVETILE_INLINE_LAMBDA {
    constexpr int i = decltype(position)::value;
    constexpr int memory_unit = unit_of(M, i);
    constexpr int multiply_unit = M.uses_mfma ? Unit::mfma : Unit::valu;
    constexpr int share =
        (i + 1 == count ? ordered : spread * (i + 1) / count) - spread * i / count;
    __builtin_amdgcn_sched_group_barrier(memory_unit, 1, 0);
    if constexpr (share > 0) __builtin_amdgcn_sched_group_barrier(multiply_unit, share, 0);
  });
  __builtin_amdgcn_sched_barrier(0);
}

/// Orders the instructions since the previous call.
template <Scheduler S, Mix M>
WAVETILE_DEVICE void interleave() {
  if constexpr (S == Scheduler::intrawave) spread_evenly<M>();
}

enum class Priority : std::uint8_t { loading, multiplying };

template <Scheduler S, Priority P>
WAVETILE_DEVICE void set_priority() {
  if constexpr (S == Scheduler::interwave) {
    __builtin_amdgcn_sched_barrier(0);
    __builtin_amdgcn_s_setprio(static_cast<short>(P));
    __builtin_amdgcn_sched_barrier(0);
  }
}

}  // namespace wavetile::detail::gfx9
