// Lanes are fibers. A switch happens at every matrix instruction, so it must cost nanoseconds:
// swapcontext makes a system call, and serves only where there is no switch of our own.
#pragma once

#include <cstddef>

#if !defined(__x86_64__) || !defined(__ELF__) || defined(WAVETILE_SIM_UCONTEXT)
#define WAVETILE_SIM_OWN_SWITCH 0
#include <ucontext.h>
#else
#define WAVETILE_SIM_OWN_SWITCH 1
#endif

namespace wavetile::sim::detail {

/// A place at which execution can resume.
class Fiber {
 public:
  /// The next switch to this fiber calls `entry`, which must never return.
  void restart(std::byte* stack, std::size_t stack_bytes, void (*entry)());

  /// Suspends the caller in this fiber, and resumes `other`.
  void switch_to(Fiber& other);

 private:
#if WAVETILE_SIM_OWN_SWITCH
  void* stack_pointer_ = nullptr;
#else
  ucontext_t context_{};
#endif
};

}  // namespace wavetile::sim::detail
