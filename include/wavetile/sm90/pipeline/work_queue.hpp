// Finding a tile among groups takes as long as a K step or two. Where the consumers are what limits
// a kernel, the producer of A tells them what it has found.
#pragma once

#include <cstdint>
#include <wavetile/runtime/wave.hpp>
#include <wavetile/sm90/target/sync.hpp>
#include <wavetile/tile_order/work.hpp>

namespace wavetile::detail::sm90 {

/// Whole warps call its functions.
class WorkQueue {
  static constexpr int slots = 4;
  using Position = RingPosition<slots>;

 public:
  WAVETILE_DEVICE void init(int reading_warps) {
    ring_.init(1, reading_warps * warp_size);
    pushed_ = 0;
  }

  /// The last is one that does not exist.
  WAVETILE_DEVICE void push(const Work& work) {
    if (lane_id() == 0) {
      const Position at{pushed_ % slots, pushed_ / slots % 2};
      ++pushed_;
      ring_.wait_until_empty(at);
      works_[at.slot] = work;
      ring_.full[at.slot].arrive();
    }
    __syncwarp();
  }

  template <class Body>
  WAVETILE_DEVICE void for_each(Body body) {
    WAVETILE_NO_UNROLL
    for (Position at;; at.advance()) {
      ring_.wait_until_full(at);
      const Work work = Wave::uniform(works_[at.slot]);
      if (!work.exists()) return;
      ring_.empty[at.slot].arrive();
      body(work);
    }
  }

 private:
  Ring<slots> ring_;
  Array<Work, slots> works_;
  /// Here, as a producer has no register for it.
  std::uint32_t pushed_;
};

struct NoWorkQueue {};

}  // namespace wavetile::detail::sm90
