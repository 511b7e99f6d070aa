// The architectures, and the ones that this build is for.
#pragma once

#include <cstdint>
#include <wavetile/config.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail {

/// The gfx9 targets stand first, oldest to newest.
enum class Arch : std::uint8_t { gfx906, gfx908, gfx90a, gfx942, gfx950, sm90 };

inline constexpr int gfx9_arch_count = static_cast<int>(Arch::sm90);
inline constexpr int arch_count = gfx9_arch_count + 1;

constexpr const char* name_of(Arch arch) {
  constexpr Array<const char*, arch_count> names{"gfx906", "gfx908", "gfx90a",
                                                 "gfx942", "gfx950", "sm_90a"};
  return names[static_cast<int>(arch)];
}

/// Whether `text`, such as "gfx90a:xnack-,gfx942", names the architecture.
WAVETILE_COLD constexpr bool mentions(const char* text, Arch arch) {
  const char* name = name_of(arch);
  for (; *text != '\0'; ++text) {
    int matched = 0;
    while (name[matched] != '\0' && name[matched] == text[matched]) ++matched;
    if (name[matched] == '\0') return true;
  }
  return false;
}

/// The gfx9 target that `text` names, or else `sm90`.
WAVETILE_COLD constexpr Arch gfx9_arch_in(const char* text) {
  int index = 0;
  while (index < gfx9_arch_count && !mentions(text, static_cast<Arch>(index))) ++index;
  return static_cast<Arch>(index);
}

/// Whether the binary may hold code for `arch`. The host pass of a HIP build sees no gfx macro, so
/// the build system lists its targets in WAVETILE_GPU_TARGETS; without a list, any may be there.
constexpr bool may_target(Arch arch) {
  if (WAVETILE_CUDA != 0 || arch == Arch::sm90) return WAVETILE_CUDA != 0 && arch == Arch::sm90;
#ifdef WAVETILE_GPU_TARGETS
  // A bit for each, so that no call searches the list.
  constexpr unsigned listed = [] {
    unsigned bits = 0;
    for (int index = 0; index < gfx9_arch_count; ++index)
      bits |= (mentions(WAVETILE_GPU_TARGETS, static_cast<Arch>(index)) ? 1U : 0U) << index;
    return bits;
  }();
  if (listed != 0) return (listed >> static_cast<int>(arch) & 1) != 0;
#endif
  return true;
}

}  // namespace wavetile::detail
