// One tile's product: the pipeline, after any last steps that only loads of single elements reach.
#pragma once

#include <wavetile/gfx9/pipeline/pipeline.hpp>

namespace wavetile::detail::gfx9 {

template <class C>
class MainLoop {
  using PanelA = Panel<typename C::Problem::A>;
  using PanelB = Panel<typename C::Problem::B>;

 public:
  static constexpr int lds_bytes = PipelinedLoop<C>::lds_bytes;

  WAVETILE_DEVICE MainLoop(unsigned char* lds, const PanelA& a, const PanelB& b)
      : lds_(lds), a_(a), b_(b) {}

  /// Adds the product of the panels, which have at least one step, to `sums`.
  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums) {
    if constexpr (C::access == Access::unaligned) {
      const int reachable = min(Feed<C, typename C::A>::reachable_steps(a_),
                                Feed<C, typename C::B>::reachable_steps(b_));
      WAVETILE_NO_UNROLL
      while (a_.steps > reachable) take_last_step(sums);
      if (reachable == 0) return;
    }
    PipelinedLoop<C>(lds_, a_, b_).multiply(sums);
  }

 private:
  WAVETILE_DEVICE void take_last_step(typename C::Accumulators& sums) {
    Feed<C, typename C::A, true> a(a_);
    Feed<C, typename C::B, true> b(b_);
    const Stage stage{lds_, lds_ + decltype(a)::bytes};
    a.request_first_step(stage.a);
    a.write_first_step(stage.a);
    b.request_first_step(stage.b);
    b.write_first_step(stage.b);
    lds_barrier();
    WAVETILE_UNROLL
    for (int slice = 0; slice < WarpTile<C>::slices; ++slice) {
      SliceReader<C> reader;  // NOLINT(misc-const-correctness): one kind has a state
      auto operands = reader.read(stage, slice, NoInterleave{});
      reader.settle(sums, operands, stage, slice, true);
      Multiplies<C>(sums, operands).issue_all();
    }
    lds_barrier();
    a_.drop_last_step(C::tile.k);
    b_.drop_last_step(C::tile.k);
  }

  unsigned char* lds_;
  PanelA a_;
  PanelB b_;
};

}  // namespace wavetile::detail::gfx9
