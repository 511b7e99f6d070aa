// The loop over K. A wave multiplies one slice of step s from registers, while its next slice is
// being read from LDS. The pipelines differ in where the steps after s wait:
//
//   compv4   s + 1 in a second LDS buffer, s + 2 on its way to registers    one barrier a step
//   async    s + 1 on its way straight into a second LDS buffer             one barrier a step
//   compv3   s + 1 on its way to registers                                  two barriers a step
//   mem      s + 1 to s + depth on their way to registers                   two barriers a step
#pragma once

#include <wavetile/gfx9/config.hpp>
#include <wavetile/gfx9/feed.hpp>
#include <wavetile/gfx9/scheduler.hpp>
#include <wavetile/gfx9/warp_tile.hpp>

namespace wavetile::detail::gfx9 {

template <class C>
class PipelinedLoop {
  using FeedA = Feed<C, typename C::A>;
  using FeedB = Feed<C, typename C::B>;
  using Wave = WarpTile<C>;
  using Sums = typename C::Accumulators;
  static constexpr int buffers = lds_buffers(C::policy);
  static constexpr int depth = C::staged_steps;

 public:
  static constexpr int lds_bytes = buffers * (FeedA::bytes + FeedB::bytes);

  WAVETILE_DEVICE PipelinedLoop(unsigned char* lds, const Panel<typename C::Problem::A>& a,
                                const Panel<typename C::Problem::B>& b)
      : lds_(lds), a_(a), b_(b), steps_left_(a.steps) {}

  /// Adds the product of the panels, which have at least one step, to `sums`.
  WAVETILE_DEVICE void multiply(Sums& sums) {
    fill();
    C::hold(sums);
    // The loop has a single exit, since a second one makes the compiler keep two copies of the
    // sums.
    WAVETILE_NO_UNROLL
    for (; steps_left_ >= turn; steps_left_ -= turn) {
      static_for<turn>([&](auto index) WAVETILE_INLINE_LAMBDA { step(sums, index.value); });
    }
    C::hold(sums);
    if constexpr (turn > 1) drain(sums);
    // Loads of steps that do not exist still write zeros, where the epilogue is about to work.
    if constexpr (C::is_async) wait_for_global_loads();
  }

 private:
  /// One turn of the loop visits every buffer and every slot, which makes their addresses
  /// constants.
  static constexpr int turn = buffers * depth;
  static constexpr Mix inner_slice{Wave::uses_mfma, Wave::multiplies, Wave::lds_reads};
  static constexpr Mix last_slice{Wave::uses_mfma,   Wave::multiplies,  Wave::lds_reads,
                                  FeedA::refill_mix, FeedB::refill_mix, buffers == 1};

  WAVETILE_DEVICE void fill() {
    a_.request_first_step(stage(0).a);
    b_.request_first_step(stage(0).b);
    WAVETILE_UNROLL
    for (int slot = 1; slot < depth; ++slot) stage_next_step(slot, steps_left_ > slot);
    a_.write_first_step(stage(0).a);
    b_.write_first_step(stage(0).b);
    if constexpr (buffers == 1) {
      stage_next_step(0, steps_left_ > depth);
    } else if (steps_left_ > 1) {
      stage_next_step(0, true);
      refill(stage(1), 0, steps_left_ - 1);
    }
    publish();
    slice_ = Wave::read(stage(0), 0);
  }

  /// Step `index` of a turn.
  WAVETILE_DEVICE void step(Sums& sums, int index) {
    const Stage current = stage(index % buffers);
    const Stage following = stage((index + 1) % buffers);
    multiply_all_but_last_slice(sums, current);
    // Past this barrier, every wave has finished reading `current`, and writing a second buffer.
    publish();
    typename Wave::Slice next;
    if constexpr (buffers == 2) next = Wave::read(following, 0);
    refill(current, (index + 1) % depth, steps_left_ - index - buffers);
    multiply_slice(sums);
    if constexpr (buffers == 1) {
      lds_barrier();
      next = Wave::read(following, 0);
    }
    slice_ = next;
    if constexpr (!FeedA::is_by_element && !FeedB::is_by_element)
      interleave<C::policy.scheduler, last_slice>();
  }

  /// Less than a turn is left, and all of it has been requested.
  WAVETILE_DEVICE void drain(Sums& sums) {
    if constexpr (turn == 2) {
      if (steps_left_ == 1) finish_step(sums);
    } else {
      WAVETILE_NO_UNROLL
      for (; steps_left_ > 0; --steps_left_) {
        finish_step(sums);
        lds_barrier();
        a_.write_oldest(stage(0).a);
        b_.write_oldest(stage(0).b);
        lds_barrier();
        slice_ = Wave::read(stage(0), 0);
      }
    }
  }

  WAVETILE_DEVICE void finish_step(Sums& sums) {
    multiply_all_but_last_slice(sums, stage(0));
    multiply_slice(sums);
  }

  WAVETILE_DEVICE void multiply_all_but_last_slice(Sums& sums, Stage current) {
    WAVETILE_UNROLL
    for (int slice = 1; slice < Wave::slices; ++slice) {
      const auto next = Wave::read(current, slice);
      multiply_slice(sums);
      slice_ = next;
      interleave<C::policy.scheduler, inner_slice>();
    }
  }

  WAVETILE_DEVICE void multiply_slice(Sums& sums) const {
    set_priority<C::policy.scheduler, Priority::multiplying>();
    Wave::multiply(sums, slice_);
    set_priority<C::policy.scheduler, Priority::loading>();
  }

  WAVETILE_DEVICE static void publish() {
    if constexpr (C::is_async) wait_for_global_loads();
    lds_barrier();
  }

  WAVETILE_DEVICE void stage_next_step(int slot, bool exists) {
    // Loads return in order. If those of several steps mingled here, the loop would wait for more.
    if constexpr (depth > 1) __builtin_amdgcn_sched_barrier(0);
    a_.stage_next_step(slot, exists);
    b_.stage_next_step(slot, exists);
  }

  WAVETILE_DEVICE void refill(Stage stage, int slot, int steps_to_write) {
    a_.refill(stage.a, slot, steps_to_write);
    b_.refill(stage.b, slot, steps_to_write);
  }

  // An operand's buffers are neighbours, so that 16-bit immediate offsets reach both.
  [[nodiscard]] WAVETILE_DEVICE Stage stage(int index) const {
    return {lds_ + index * FeedA::bytes, lds_ + buffers * FeedA::bytes + index * FeedB::bytes};
  }

  unsigned char* lds_;
  FeedA a_;
  FeedB b_;
  typename Wave::Slice slice_;
  int steps_left_;
};

}  // namespace wavetile::detail::gfx9
