// Hopper's barriers, and the ring of buffers that is built from them.
#pragma once

#include <cstdint>
#include <wavetile/utility.hpp>

namespace wavetile::detail::sm90 {

inline constexpr int warp_size = 32;

WAVETILE_DEVICE int lane_id() { return static_cast<int>(threadIdx.x % warp_size); }

/// Broadcast from one lane, which tells the compiler that branches on it do not diverge.
WAVETILE_DEVICE int warp_id() {
  return __shfl_sync(0xffffffff, static_cast<int>(threadIdx.x / warp_size), 0);
}

/// A value that ptxas must keep in a register. It would otherwise work it out afresh in each K
/// step, from constant memory, and short steps would wait for that.
WAVETILE_DEVICE std::uint32_t kept(std::uint32_t value) {
  return __shfl_sync(0xffffffff, value, lane_id());
}

/// True in one lane of the warp, and always the same one.
WAVETILE_DEVICE bool elect_one() {
  std::uint32_t elected = 0;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p;}" : "=r"(elected));
  return elected != 0;
}

WAVETILE_DEVICE std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Lets wgmma and TMA see this thread's ordinary writes to shared memory. It also keeps TMA from
/// overwriting what the thread's reads have yet to fetch, since an arrival can overtake those.
WAVETILE_DEVICE void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

WAVETILE_DEVICE void fence_barrier_init() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

/// A barrier for every thread of the cluster. It publishes only what `fence_barrier_init` has,
/// since anything more costs a fence over the whole device.
WAVETILE_DEVICE void arrive_in_cluster() {
  __syncwarp();
  asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
}

WAVETILE_DEVICE void wait_for_cluster() {
  __syncwarp();
  asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
}

WAVETILE_DEVICE int rank_in_cluster() {
  int rank = 0;  // NOLINT(misc-const-correctness): the assembly sets it
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

/// The same place in the shared memory of block `rank` of the cluster.
WAVETILE_DEVICE std::uint32_t in_block(std::uint32_t address, int rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

/// Along x a cluster holds the blocks that share a tile's K, and along y and z their teams.
WAVETILE_DEVICE int share_in_cluster() {
  int share = 0;  // NOLINT(misc-const-correctness): the assembly sets it
  asm("mov.u32 %0, %%cluster_ctaid.x;" : "=r"(share));
  return share;
}

template <int Registers>
WAVETILE_DEVICE void shrink_registers_to() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

template <int Registers>
WAVETILE_DEVICE void grow_registers_to() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

/// An mbarrier. A phase ends when all arrivals, and all bytes that they announced, have come.
class Barrier {
 public:
  WAVETILE_DEVICE void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals));
  }

  WAVETILE_DEVICE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  WAVETILE_DEVICE void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }

  /// Arrives once this lane's `cp.async` copies have landed.
  WAVETILE_DEVICE void arrive_after_copies() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address())
                 : "memory");
  }

  /// Arrives on a barrier anywhere in the cluster.
  WAVETILE_DEVICE static void arrive_at(std::uint32_t address) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(address) : "memory");
  }

  /// Arrives on this barrier's twin in block `rank` of the cluster.
  WAVETILE_DEVICE void arrive_in(int rank) const { arrive_at(in_block(address(), rank)); }

  /// Returns once the phase of this parity is over. On a new barrier, parity 1 is.
  WAVETILE_DEVICE void wait(std::uint32_t parity) {
#ifdef WAVETILE_BOUNDED_SPINS
    // A wrong count would hang the GPU, so tests fault after some seconds instead. They store to
    // null, since a trap makes ptxas ignore the registers that setmaxnreg grants.
    if (try_wait(parity)) return;
    const long long start = clock64();
    while (!try_wait(parity)) {
      if (clock64() - start > (1LL << 34)) asm volatile("st.global.u32 [%0], 0;" ::"l"(0LL));
    }
#else
    while (!try_wait(parity)) {
    }
#endif
  }

  [[nodiscard]] WAVETILE_DEVICE std::uint32_t address() const { return shared_address(&state_); }

 private:
  WAVETILE_DEVICE bool try_wait(std::uint32_t parity) {
    std::uint32_t is_over = 0;
    asm volatile(
        "{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
        " selp.b32 %0, 1, 0, p;}"
        : "=r"(is_over)
        : "r"(address()), "r"(parity)
        : "memory");
    return is_over != 0;
  }

  std::uint64_t state_;
};

/// Each role keeps its own place in a ring, and carries it from tile to tile.
template <int Slots>
struct RingPosition {
  std::uint32_t slot = 0;
  std::uint32_t phase = 0;
  /// Those that are in use.
  std::uint32_t slots = Slots;

  WAVETILE_DEVICE void advance() {
    if (++slot == slots) {
      slot = 0;
      phase ^= 1;
    }
  }

  WAVETILE_DEVICE void skip(std::uint32_t count) {
    phase ^= ((slot + count) / slots) & 1;
    slot = (slot + count) % slots;
  }
};

/// The barriers through which producers hand `Slots` buffers to consumers, and get them back.
/// A lane that touches a buffer with ordinary accesses arrives itself, and not through another
/// lane, so that compute-sanitizer can follow the order.
template <int Slots>
struct Ring {
  using Position = RingPosition<Slots>;

  Barrier full[Slots];
  Barrier empty[Slots];

  WAVETILE_DEVICE void init(int producers, int consumers) {
    for (int slot = 0; slot < Slots; ++slot) {
      full[slot].init(producers);
      empty[slot].init(consumers);
    }
  }

  WAVETILE_DEVICE void wait_until_empty(Position at) { empty[at.slot].wait(at.phase ^ 1); }
  WAVETILE_DEVICE void wait_until_full(Position at) { full[at.slot].wait(at.phase); }

  /// From where a producer has ended.
  WAVETILE_DEVICE void wait_until_all_empty(Position at) {
    WAVETILE_NO_UNROLL
    for (std::uint32_t left = at.slots; left > 0; --left, at.advance()) wait_until_empty(at);
  }
};

}  // namespace wavetile::detail::sm90
