// `compv4` and `async`: two LDS buffers in turn, and one barrier for each K step.
//
// While a wave multiplies a slice of step s from registers, its next slice is being read from LDS,
// step s + 1 waits in the other buffer, and step s + 2 is on its way from global memory: to
// registers, or with `async` straight into the buffer that step s has just left.
#pragma once

#include <wavetile/gfx9/config.hpp>
#include <wavetile/gfx9/feed.hpp>
#include <wavetile/gfx9/scheduler.hpp>
#include <wavetile/gfx9/warp_tile.hpp>

namespace wavetile::detail::gfx9 {

template <class C>
class DoubleBuffered {
  using FeedA = Feed<C, typename C::A>;
  using FeedB = Feed<C, typename C::B>;
  using Wave = WarpTile<C>;

 public:
  static constexpr int lds_bytes = 2 * (FeedA::bytes + FeedB::bytes);

  WAVETILE_DEVICE DoubleBuffered(unsigned char* lds, const Panel<typename C::Problem::A>& a,
                                 const Panel<typename C::Problem::B>& b)
      : lds_(lds), a_(a), b_(b), steps_left_(a.steps) {}

  /// Adds the product of the panels, which have at least one step, to `sums`.
  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums) {
    a_.request_first_step(stage(0).a);
    b_.request_first_step(stage(0).b);
    a_.write(stage(0).a);
    b_.write(stage(0).b);
    if (steps_left_ > 1) {
      a_.stage_next_step(true);
      b_.stage_next_step(true);
      refill(stage(1), steps_left_ - 1);
    }
    publish();
    slice_ = Wave::read(stage(0), 0);

    C::hold(sums);
    // Two steps a turn make the buffers' addresses constants. The loop has a single exit, since a
    // second one makes the compiler keep two copies of the sums.
    WAVETILE_NO_UNROLL
    for (; steps_left_ >= 2; steps_left_ -= 2) {
      step(sums, stage(0), stage(1), steps_left_ - 2);
      step(sums, stage(1), stage(0), steps_left_ - 3);
    }
    C::hold(sums);
    if (steps_left_ == 1) {
      multiply_all_but_last_slice(sums, stage(0));
      Wave::multiply(sums, slice_);
    }
    // Loads of steps that do not exist still write zeros, where the epilogue is about to work.
    if constexpr (C::is_async) wait_for_global_loads();
  }

 private:
  static constexpr Mix inner_slice{Wave::uses_mfma, Wave::multiplies, Wave::lds_reads};
  static constexpr Mix last_slice{Wave::uses_mfma, Wave::multiplies, Wave::lds_reads,
                                  FeedA::refill_mix, FeedB::refill_mix};

  WAVETILE_DEVICE static void publish() {
    if constexpr (C::is_async) wait_for_global_loads();
    lds_barrier();
  }

  WAVETILE_DEVICE void step(typename C::Accumulators& sums, Stage current, Stage other,
                            int steps_to_load) {
    multiply_all_but_last_slice(sums, current);
    // Past this barrier, every wave has finished reading `current` and writing `other`.
    publish();
    const auto next = Wave::read(other, 0);
    refill(current, steps_to_load);
    Wave::multiply(sums, slice_);
    slice_ = next;
    if constexpr (C::access == Access::wide) interleave<last_slice>();
  }

  WAVETILE_DEVICE void multiply_all_but_last_slice(typename C::Accumulators& sums, Stage current) {
    WAVETILE_UNROLL
    for (int slice = 1; slice < Wave::slices; ++slice) {
      const auto next = Wave::read(current, slice);
      Wave::multiply(sums, slice_);
      slice_ = next;
      interleave<inner_slice>();
    }
  }

  WAVETILE_DEVICE void refill(Stage stage, int steps_to_load) {
    a_.refill(stage.a, steps_to_load);
    b_.refill(stage.b, steps_to_load);
  }

  // An operand's two buffers are neighbours, so that 16-bit immediate offsets reach both.
  [[nodiscard]] WAVETILE_DEVICE Stage stage(int index) const {
    return {lds_ + index * FeedA::bytes, lds_ + 2 * FeedA::bytes + index * FeedB::bytes};
  }

  unsigned char* lds_;
  FeedA a_;
  FeedB b_;
  typename Wave::Slice slice_;
  int steps_left_;
};

template <class C>
using MainLoop = DoubleBuffered<C>;

}  // namespace wavetile::detail::gfx9
