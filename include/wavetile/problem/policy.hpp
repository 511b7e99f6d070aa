// A policy composes a kernel. A field left out is automatic: the target chooses.
#pragma once

#include <cstdint>

namespace wavetile {

/// Extents or counts along m, n and k. Zero is automatic.
struct Shape {
  int m = 0;
  int n = 0;
  int k = 0;

  constexpr bool operator==(const Shape&) const = default;
};

enum class Pipeline : std::uint8_t {
  automatic,
  compv4,  ///< Two LDS buffers in turn, operands prefetched to registers, one barrier a K step.
  async,   ///< compv4 with loads straight into LDS, for gfx950.
  compv3,  ///< One LDS buffer, the next step held in registers, two barriers a K step.
  mem,     ///< compv3 with 2 to 8 steps in flight, for shapes that memory limits.
};

enum class Scheduler : std::uint8_t {
  automatic,
  intrawave,  ///< Each wave interleaves its own loads and multiplies.
  interwave,  ///< Waves take turns: one multiplies at raised priority while another loads.
};

enum class Epilogue : std::uint8_t {
  automatic,
  cshuffle,  ///< Results pass through LDS, so that D loads and E stores are wide and coalesced.
  direct,    ///< Results go to memory from the registers that hold them.
};

/// How much accuracy the arithmetic may give up for speed.
enum class Math : std::uint8_t {
  precise,
  fast_accumulate,   ///< Hopper's FP8 unit keeps a whole sum in its own 14 bits.
  tf32,              ///< fp32 operands keep 11 bits, on targets with a tf32 or xf32 instruction.
  split_bf16,        ///< Each fp32 operand is three bf16 terms, where that is faster.
  flush_subnormals,  ///< gfx90a's matrix unit reads subnormal fp16 operands as zero.
};

/// False promises that the extent is a multiple of the tile's; other problems are refused.
struct Padding {
  bool m = true;
  bool n = true;
  bool k = true;

  constexpr bool operator==(const Padding&) const = default;
};

/// True, false, or automatic when left out.
struct Toggle {
  bool is_set = false;
  bool value = false;

  constexpr Toggle() = default;
  constexpr Toggle(bool on) : is_set(true), value(on) {}
  // nvcc hands template arguments to the host compiler as lists of their members.
  constexpr Toggle(bool set, bool on) : is_set(set), value(on) {}

  constexpr explicit operator bool() const { return value; }
  constexpr bool operator==(const Toggle&) const = default;
};

/// Fields are only ever added at the end, so that designated initialisers keep working.
struct Policy {
  Shape tile{};       ///< What one workgroup computes, and the depth of one K step.
  Shape warps{};      ///< The number of waves along m, n and k.
  Shape warp_tile{};  ///< One wave-level multiply: one matrix instruction or several.
  Pipeline pipeline = Pipeline::automatic;
  Scheduler scheduler = Scheduler::automatic;
  Epilogue epilogue = Epilogue::automatic;
  Padding pad{};
  Toggle persistent{};  ///< As many workgroups as fit the device, each walking several tiles.
  Math math = Math::precise;

  constexpr bool operator==(const Policy&) const = default;
};

namespace detail {

/// The policy that computes the transposed product in the same way.
constexpr Policy transposed(Policy policy) {
  const auto swapped = [](auto along) { return decltype(along){along.n, along.m, along.k}; };
  policy.tile = swapped(policy.tile);
  policy.warps = swapped(policy.warps);
  policy.warp_tile = swapped(policy.warp_tile);
  policy.pad = swapped(policy.pad);
  return policy;
}

template <class T>
constexpr void choose_if_automatic(T& field, const T& choice) {
  if (field == T{}) field = choice;
}

}  // namespace detail
}  // namespace wavetile
