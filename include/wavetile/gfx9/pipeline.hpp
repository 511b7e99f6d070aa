// `compv4`: two LDS buffers in turn, and one barrier for each K step.
//
// While a wave multiplies a slice of step s from registers, its next slice is being read from LDS,
// step s + 1 waits in the other buffer, and step s + 2 is on its way from global memory.
#pragma once

#include <wavetile/gfx9/config.hpp>
#include <wavetile/gfx9/loader.hpp>
#include <wavetile/gfx9/scheduler.hpp>
#include <wavetile/gfx9/warp_tile.hpp>

namespace wavetile::detail::gfx9 {

template <class C>
class CompV4 {
  using A = typename C::Problem::A;
  using B = typename C::Problem::B;
  using LoaderA = Loader<C, A, LdsTileA<C>>;
  using LoaderB = Loader<C, B, LdsTileB<C>>;
  using Wave = WarpTile<C>;

 public:
  static constexpr int lds_bytes = 2 * (LdsTileA<C>::bytes + LdsTileB<C>::bytes);

  WAVETILE_DEVICE CompV4(unsigned char* lds, const Panel<A>& a, const Panel<B>& b)
      : lds_(lds), a_(a), b_(b), steps_left_(a.steps) {}

  /// Adds the product of the panels, which have at least one step, to `sums`.
  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums) {
    a_.fetch_last_step(staged_a_);
    b_.fetch_last_step(staged_b_);
    if (steps_left_ == 1) {
      LoaderA::Map::write(stage(0).a, staged_a_);
      LoaderB::Map::write(stage(0).b, staged_b_);
    } else {
      refill(stage(0), true);
      refill(stage(1), steps_left_ > 2);
    }
    lds_barrier();
    slice_ = Wave::read(stage(0), 0);

    C::hold(sums);
    // Two steps a turn make the buffers' addresses constants. The loop has a single exit, since a
    // second one makes the compiler keep two copies of the sums.
    WAVETILE_NO_UNROLL
    for (; steps_left_ >= 2; steps_left_ -= 2) {
      step(sums, stage(0), stage(1), steps_left_ > 3);
      step(sums, stage(1), stage(0), steps_left_ > 4);
    }
    C::hold(sums);
    if (steps_left_ == 1) {
      multiply_all_but_last_slice(sums, stage(0));
      Wave::multiply(sums, slice_);
    }
  }

 private:
  static constexpr Mix inner_slice{Wave::uses_mfma, Wave::multiplies, Wave::lds_reads};
  static constexpr Mix last_slice{
      Wave::uses_mfma, Wave::multiplies,         Wave::lds_reads, LoaderA::Map::lds_writes,
      LoaderA::loads,  LoaderB::Map::lds_writes, LoaderB::loads};

  WAVETILE_DEVICE void step(typename C::Accumulators& sums, Stage current, Stage other,
                            bool has_more_to_fetch) {
    multiply_all_but_last_slice(sums, current);
    // Past this barrier, every wave has finished reading `current` and writing `other`.
    lds_barrier();
    const auto next = Wave::read(other, 0);
    refill(current, has_more_to_fetch);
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

  /// Moves the staged step to LDS, and starts to fetch the one after it.
  WAVETILE_DEVICE void refill(Stage stage, bool has_next) {
    LoaderA::Map::write(stage.a, staged_a_);
    a_.fetch_next_step(staged_a_, has_next);
    LoaderB::Map::write(stage.b, staged_b_);
    b_.fetch_next_step(staged_b_, has_next);
  }

  // An operand's two buffers are neighbours, so that 16-bit immediate offsets reach both.
  [[nodiscard]] WAVETILE_DEVICE Stage stage(int index) const {
    return {lds_ + index * LdsTileA<C>::bytes,
            lds_ + 2 * LdsTileA<C>::bytes + index * LdsTileB<C>::bytes};
  }

  unsigned char* lds_;
  LoaderA a_;
  LoaderB b_;
  typename LoaderA::Map::Registers staged_a_;
  typename LoaderB::Map::Registers staged_b_;
  typename Wave::Slice slice_;
  int steps_left_;
};

}  // namespace wavetile::detail::gfx9
