// The shared memory through which a warp's subtiles leave. All outputs take its buffers in turn.
#pragma once

#include <wavetile/sm90/source/copy.hpp>
#include <wavetile/sm90/warp/config.hpp>

namespace wavetile::detail::sm90 {

/// Each use of a buffer must commit one group of stores, since the waits count those.
template <class C>
class StoreBuffers {
 public:
  using Memory =
      Array<typename C::template SubtileOf<ElementOf<C::Problem::traits.output>>, C::e_buffers>;

  WAVETILE_DEVICE explicit StoreBuffers(Memory& memory) : memory_(memory) {}

  WAVETILE_DEVICE static void wait_until_free() { wait_for_tma_stores<C::e_buffers - 1>(); }

  /// Shared memory must outlive the stores that read it.
  WAVETILE_DEVICE static void drain() { wait_for_tma_stores<0>(); }

  template <class T>
  [[nodiscard]] WAVETILE_DEVICE auto& current() const {
    return reinterpret_cast<typename C::template SubtileOf<T>&>(memory_[current_]);
  }

  WAVETILE_DEVICE void advance() {
    if constexpr (C::e_buffers <= 2) {
      current_ ^= C::e_buffers - 1;
    } else {
      current_ = current_ == C::e_buffers - 1 ? 0 : current_ + 1;
    }
  }

 private:
  Memory& memory_;
  int current_ = 0;
};

/// For a kernel that stages no results.
struct NoStoreBuffers {
  struct Memory {};

  WAVETILE_DEVICE explicit NoStoreBuffers(Memory& /*memory*/) {}
  WAVETILE_DEVICE static void drain() {}
};

}  // namespace wavetile::detail::sm90
