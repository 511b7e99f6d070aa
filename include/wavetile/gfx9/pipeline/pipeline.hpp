// The loop over K. A wave multiplies one slice of step s from registers, while its next slice is
// being read from LDS. The pipelines differ in where the steps after s wait:
//
//   compv4   s + 1 in a second LDS buffer, s + 2 on its way to registers    one barrier a step
//   async    s + 1 and s + 2 on their way straight into two LDS buffers     two barriers a step
//   compv3   s + 1 on its way to registers                                  two barriers a step
//   mem      s + 1 to s + depth on their way to registers                   two barriers a step
//
// Under the last two, the buffer of a prepacked B is the registers of the lanes that multiply it.
#pragma once

#include <wavetile/gfx9/pipeline/scheduler.hpp>
#include <wavetile/gfx9/source/gated_feed.hpp>
#include <wavetile/gfx9/warp/config.hpp>
#include <wavetile/gfx9/warp/warp_tile.hpp>

namespace wavetile::detail::gfx9 {

template <class C, Access LoadAccess>
class PipelinedLoop {
  using FeedA = FeedOf<C, typename C::A, LoadAccess>;
  using FeedB = FeedOf<C, typename C::B, LoadAccess>;
  using Wave = WarpTile<C>;
  using Reader = SliceReader<C>;
  using Sums = typename C::Accumulators;
  static constexpr int buffers = lds_buffers(C::policy);
  static constexpr int depth = C::staged_steps;

 public:
  WAVETILE_DEVICE PipelinedLoop(unsigned char* lds, const Panel<typename C::Problem::A>& a,
                                const Panel<typename C::Problem::B>& b, bool keeps_order)
      : lds_(lds), a_(a), b_(b), steps_left_(a.steps), keeps_order_(keeps_order) {}

  /// Adds the product of the panels, which have at least one step, to `sums`.
  WAVETILE_DEVICE void multiply(Sums& sums) {
    fill();
    // Only the unaligned kernel multiplies some steps before its pipeline.
    slice_ = reader_.read_first(sums, stage(0), LoadAccess == Access::wide);
    if constexpr (C::skips_lds) b_.read(slice_.b, 0);
    C::hold(sums);
    // The loop has a single exit, since a second one makes the compiler keep two copies of the
    // sums.
    WAVETILE_NO_UNROLL
    for (; steps_left_ >= unroll; steps_left_ -= unroll) {
      static_for<unroll>([&](auto index) WAVETILE_INLINE_LAMBDA { step(sums, index.value); });
    }
    if constexpr (unroll > 1) drain(sums);
    C::hold(sums);
    reader_.finish(sums);
    // Loads of steps that do not exist still write zeros, where the epilogue is about to work.
    if constexpr (C::is_async) wait_for_global_loads();
  }

 private:
  static constexpr int lds_bytes = buffers * (FeedA::bytes + FeedB::bytes);
  /// One iteration of the loop visits every buffer and every slot, which makes their addresses
  /// constants. It has two slices at least, or each would be copied to the registers of the last.
  /// The same goes for the steps of a B that skips LDS.
  static constexpr int unroll = max(buffers * depth, Wave::slices == 1 || C::skips_lds ? 2 : 1);
  /// Whether the next step is in LDS, for all waves to read, before the refill begins.
  static constexpr bool reads_first = buffers == 2 && !C::is_async;
  static constexpr int refill_ops = FeedA::refill_ops + FeedB::refill_ops;
  /// Chains of multiplies are few, and would all go to the operand that is converted.
  static constexpr bool starves_copies =
      Promotion<C>::is_needed && FeedA::converts != FeedB::converts;
  /// To be parted by multiplies, except under `mem`, which loads as early as it can.
  static constexpr int bunched_loads =
      C::policy.pipeline != Pipeline::mem &&
              (FeedA::loads_in_groups || FeedB::loads_in_groups || starves_copies)
          ? FeedA::element_loads + FeedB::element_loads
          : 0;
  static constexpr int covering = Multiplies<C>::covering;

  /// Whether the registers have no room for the next slice while this one is multiplied. It is then
  /// read afterwards, where any other wave of the SIMD hides that.
  static constexpr bool is_crowded = [] {
    if constexpr (C::chip.has_matrix_unit) {
      // Fewer waves have more vectors each.
      const int addresses = wave_count(C::policy) > 4 ? 24 : 72;
      const int staged = C::is_async ? 0 : depth * lds_bytes / buffers / 4 / C::threads;
      const int for_skews = LoadAccess == Access::unaligned ? staged / 2 + 8 : 0;
      // Multiplies free the registers of A for reads that come late among them.
      const bool reads_early = reads_first || C::policy.scheduler == Scheduler::interwave;
      const int next = Wave::slice_registers / (reads_early ? 1 : 3);
      return Wave::slice_registers + next + staged + for_skews + addresses >
             spare_registers(C::policy, C::route);
    }
    return false;
  }();

  WAVETILE_DEVICE void fill() {
    a_.request_first_step(stage(0).a);
    b_.request_first_step(stage(0).b);
    WAVETILE_UNROLL
    for (int slot = 1; slot < depth; ++slot) stage_next_step(slot, steps_left_ > slot);
    a_.write_step(stage(0).a, true);
    b_.write_step(stage(0).b, true);
    if constexpr (buffers == 1) {
      stage_next_step(0, steps_left_ > depth);
    } else if (steps_left_ > 1) {
      stage_next_step(0, true);
      refill(stage(1), 0, steps_left_ - 1, NoInterleave{});
    } else if constexpr (C::is_async) {
      wait_for_global_loads();
    }
    lds_barrier();
  }

  /// Step `index` of an iteration.
  WAVETILE_DEVICE void step(Sums& sums, int index) {
    const Stage current = stage(index % buffers);
    multiply_all_but_last_slice(sums, current);
    // Past this barrier, every wave has finished reading `current`, and writing a second buffer.
    lds_barrier();

    typename Wave::Slice next;
    const auto read_next = [&](const auto& interleave) WAVETILE_INLINE_LAMBDA {
      if constexpr (!reads_first) lds_barrier();
      next = read(stage((index + 1) % buffers), 0, interleave);
    };
    const auto refill_current = [&](const auto& interleave) WAVETILE_INLINE_LAMBDA {
      refill(current, (index + 1) % depth, steps_left_ - index - buffers, interleave);
    };
    Multiplies<C> multiplies(sums, slice_);
    if constexpr (is_crowded) {
      multiplies.template cover<refill_ops, 0, covering, bunched_loads>(refill_current);
    } else if constexpr (reads_first) {
      constexpr int middle = Multiplies<C>::covering_reads;
      multiplies.template cover<Reader::ops, 0, middle>(read_next);
      multiplies.template cover<refill_ops, middle, covering, bunched_loads>(refill_current);
    } else {
      constexpr int middle = covering - Multiplies<C>::covering_reads;
      multiplies.template cover<refill_ops, 0, middle, bunched_loads>(refill_current);
      multiplies.template cover<Reader::ops, middle, covering>(read_next);
    }
    multiplies.finish();
    if constexpr (is_crowded) read_next(NoInterleave{});
    slice_ = next;
    reader_.settle(sums, slice_, stage((index + 1) % buffers), 0, steps_left_ > index + 1);
  }

  /// Less than an iteration is left, and all of it has been requested.
  WAVETILE_DEVICE void drain(Sums& sums) {
    if constexpr (unroll == 2) {
      if (steps_left_ == 1) finish_step(sums);
    } else {
      WAVETILE_NO_UNROLL
      for (; steps_left_ > 0; --steps_left_) {
        finish_step(sums);
        lds_barrier();
        a_.write_oldest(stage(0).a);
        b_.write_oldest(stage(0).b);
        lds_barrier();
        slice_ = read(stage(0), 0, NoInterleave{});
        reader_.settle(sums, slice_, stage(0), 0, steps_left_ > 1);
      }
    }
  }

  WAVETILE_DEVICE void finish_step(Sums& sums) {
    multiply_all_but_last_slice(sums, stage(0));
    Multiplies<C>(sums, slice_).issue_all();
  }

  /// The other waves of the SIMD hide the reads.
  WAVETILE_DEVICE void multiply_all_but_last_slice(Sums& sums, Stage current)
    requires Wave::rolls_slices
  {
    WAVETILE_NO_UNROLL
    for (int slice = 1; slice < Wave::slices; ++slice) {
      Multiplies<C>(sums, slice_).issue_all();
      slice_ = read(current, slice, NoInterleave{});
    }
  }

  WAVETILE_DEVICE void multiply_all_but_last_slice(Sums& sums, Stage current) {
    repeat<Wave::slices - 1>([&](int slice) WAVETILE_INLINE_LAMBDA {
      // One wait that is free spares one for each fragment.
      if constexpr (Multiplies<C>::covers_latency) wait_for_lds();
      typename Wave::Slice next;
      Multiplies<C> multiplies(sums, slice_);
      const auto read_next = [&](const auto& interleave) WAVETILE_INLINE_LAMBDA {
        next = read(current, slice + 1, interleave);
      };
      if constexpr (is_crowded) {
        multiplies.issue_all();
        read_next(NoInterleave{});
      } else {
        multiplies.template cover<Reader::ops, 0, covering>(read_next);
        multiplies.finish();
      }
      slice_ = next;
      reader_.settle(sums, slice_, current, slice + 1, true);
    });
  }

  template <class Interleave>
  WAVETILE_DEVICE typename Wave::Slice read(Stage stage, int slice, const Interleave& interleave) {
    typename Wave::Slice operands =
        reader_.read(stage, slice, interleave);  // NOLINT(misc-const-correctness)
    if constexpr (C::skips_lds) b_.read(operands.b, slice);
    return operands;
  }

  WAVETILE_DEVICE void stage_next_step(int slot, bool exists) {
    // Loads return in order. If those of several steps mingled here, the loop would wait for more.
    if constexpr (depth > 1) __builtin_amdgcn_sched_barrier(0);
    a_.stage_next_step(slot, exists);
    b_.stage_next_step(slot, exists);
  }

  template <class Interleave>
  WAVETILE_DEVICE void refill(Stage stage, int slot, int steps_to_write,
                              const Interleave& interleave) {
    a_.refill_elements(stage.a, slot, steps_to_write, interleave);
    b_.refill_elements(stage.b, slot, steps_to_write, interleave);
    // The other buffer must have landed. Only loads that write LDS are counted, since the compiler
    // can neither merge nor drop those.
    if constexpr (C::is_async) wait_for_global_loads<FeedA::direct_loads + FeedB::direct_loads>();
    a_.refill_scales(stage.a, slot, steps_to_write, interleave);
    b_.refill_scales(stage.b, slot, steps_to_write, interleave);
  }

  [[nodiscard]] WAVETILE_DEVICE Stage stage(int index) const {
    return {buffer(index * FeedA::bytes), buffer(buffers * FeedA::bytes + index * FeedB::bytes),
            keeps_order_};
  }

  // Immediate offsets have 16 bits. Beyond them, each read would take an address register.
  [[nodiscard]] WAVETILE_DEVICE unsigned char* buffer(int offset) const {
    return lds_ + (lds_bytes > 0x10000 ? opaque(offset) : offset);
  }

  unsigned char* lds_;
  FeedA a_;
  FeedB b_;
  Reader reader_;
  typename Wave::Slice slice_;
  int steps_left_;
  bool keeps_order_;
};

}  // namespace wavetile::detail::gfx9
