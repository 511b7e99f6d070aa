// One tile's product: what a main loop is given to work with, and what must come before it.
#pragma once

#include <wavetile/gfx9/pipeline/pipeline.hpp>

namespace wavetile::detail::gfx9 {

/// Brings the K steps of A and B through registers into LDS, one at a time. The first that it
/// brings is the last of K, which alone can be partial.
template <class C, Access LoadAccess>
class StepLoader {
 public:
  /// Starts the loads of the first step.
  template <class PanelA, class PanelB>
  WAVETILE_DEVICE StepLoader(const PanelA& a, const PanelB& b, Stage any)
      : a_(a), b_(b), steps_(a.steps) {
    a_.request_first_step(any.a);
    b_.request_first_step(any.b);
  }

  /// Waits for the step that is in the registers, and writes it.
  WAVETILE_DEVICE void write(Stage stage) {
    a_.write_step(stage.a, fetched_ == 1);
    b_.write_step(stage.b, fetched_ == 1);
  }

  /// Starts the loads of the next step. After the last one it reads nothing.
  WAVETILE_DEVICE void fetch() {
    a_.stage_next_step(0, fetched_ < steps_);
    b_.stage_next_step(0, fetched_ < steps_);
    ++fetched_;
  }

 private:
  FeedOf<C, typename C::A, LoadAccess> a_;
  FeedOf<C, typename C::B, LoadAccess> b_;
  int steps_;
  int fetched_ = 1;
};

/// What a main loop gets. All threads of the workgroup must make the same calls.
template <class C, Access LoadAccess>
class TileProduct {
  using FeedA = FeedOf<C, typename C::A, LoadAccess>;
  using FeedB = FeedOf<C, typename C::B, LoadAccess>;
  using PanelA = Panel<typename C::Problem::A>;
  using PanelB = Panel<typename C::Problem::B>;

 public:
  using Sums = typename C::Accumulators;
  /// The parts of a K step, each of which a wave reads into its registers at once.
  static constexpr int slices = WarpTile<C>::slices;
  static constexpr int lds_bytes = C::stages * (FeedA::bytes + FeedB::bytes);
  static_assert(lds_bytes <= C::chip.lds_bytes, "wavetile: the main loop's stages must fit in LDS");

  /// Adds the product of the panels, which have at least one step, to `sums`. If it `keeps_order`,
  /// that of K depends neither on where the panels lie nor on their values.
  // NOLINTNEXTLINE(readability-non-const-parameter): the tile writes it
  WAVETILE_DEVICE static void add_to(Sums& sums, unsigned char* lds, const PanelA& a,
                                     const PanelB& b, bool keeps_order = false) {
    // NOLINTNEXTLINE(misc-const-correctness): one kernel takes steps off it
    TileProduct tile(lds, a, b, keeps_order);
    if constexpr (LoadAccess == Access::unaligned) {
      const int within_reach = min(FeedA::reachable_steps(a), FeedB::reachable_steps(b));
      const int reachable = keeps_order && within_reach < a.steps ? 0 : within_reach;
      WAVETILE_NO_UNROLL
      for (int left = a.steps - 1; left >= reachable; --left) {
        tile.take_last_step(sums);
        // A pipeline would go on with the first.
        tile.end_after(keeps_order ? a.steps - left : left);
      }
      C::hold(sums);
      if (reachable > 0) C::Loop::multiply(tile, sums);
      C::hold(sums);
    } else {
      C::Loop::multiply(tile, sums);
    }
  }

  /// At least one.
  [[nodiscard]] WAVETILE_DEVICE int steps() const { return a_.steps; }

  /// One of the buffers in LDS that the main loop asked for.
  [[nodiscard]] WAVETILE_DEVICE Stage stage(int index) const {
    return {lds_ + index * FeedA::bytes, lds_ + C::stages * FeedA::bytes + index * FeedB::bytes,
            keeps_order_};
  }

  [[nodiscard]] WAVETILE_DEVICE StepLoader<C, LoadAccess> loader() const {
    return {a_, b_, stage(0)};
  }

  /// Waits until all waves have finished their reads and writes of LDS. Loads stay in flight.
  WAVETILE_DEVICE static void barrier() { lds_barrier(); }

  /// Adds the product of one slice of a stage.
  WAVETILE_DEVICE static void multiply(Sums& sums, Stage stage, int slice) {
    SliceReader<C> reader;  // NOLINT(misc-const-correctness): one kind has a state
    reader.keep_order(stage);
    auto operands = reader.read(stage, slice, NoInterleave{});
    reader.settle(sums, operands, stage, slice, true);
    Multiplies<C>(sums, operands).issue_all();
  }

  /// The same for all of its slices.
  WAVETILE_DEVICE static void multiply(Sums& sums, Stage stage) {
    if constexpr (WarpTile<C>::rolls_slices) {
      WAVETILE_NO_UNROLL
      for (int slice = 0; slice < slices; ++slice) multiply(sums, stage, slice);
    } else {
      WAVETILE_UNROLL
      for (int slice = 0; slice < slices; ++slice) multiply(sums, stage, slice);
    }
  }

  /// The whole product, by the pipeline that the policy names. The sums must still be as they came.
  WAVETILE_DEVICE void run_pipeline(Sums& sums) const {
    PipelinedLoop<C, LoadAccess>(lds_, a_, b_, keeps_order_).multiply(sums);
  }

 private:
  WAVETILE_DEVICE TileProduct(unsigned char* lds, const PanelA& a, const PanelB& b,
                              bool keeps_order)
      : lds_(lds), a_(a), b_(b), keeps_order_(keeps_order) {}

  /// For a step that only loads of single elements reach.
  WAVETILE_DEVICE void take_last_step(Sums& sums) {
    C::hold(sums);
    StepLoader<C, Access::last_resort>(a_, b_, stage(0)).write(stage(0));
    barrier();
    multiply(sums, stage(0));
    C::hold(sums);
    barrier();
  }

  WAVETILE_DEVICE void end_after(int steps) {
    a_.end_after(steps, C::tile.k);
    b_.end_after(steps, C::tile.k);
  }

  unsigned char* lds_;
  PanelA a_;
  PanelB b_;
  bool keeps_order_;
};

}  // namespace wavetile::detail::gfx9
