// The blocks that need the same tile of an operand take turns to bring its K steps into L2 before
// they load them.
#pragma once

#include <cstdint>
#include <wavetile/sm90/pipeline/operand_steps.hpp>
#include <wavetile/sm90/pipeline/schedule.hpp>

namespace wavetile::detail::sm90 {

template <bool IsB, class C>
class Prefetcher {
  using Tile = TileOf<C, IsB>;
  using Steps = OperandSteps<IsB, C>;
  static constexpr bool is_possible = C::can_split && C::products == 1;
  static constexpr std::uint32_t distance = 8;

 public:
  WAVETILE_DEVICE Prefetcher(const EdgedMatrix& matrix, const Schedule<C>& schedule,
                             const Work& work)
      : matrix_(matrix), steps_(is_possible ? schedule.steps_of(work) : 0) {
    const Readers readers = schedule.template readers_of<IsB>(work);
    period_ = readers.count >= 8 ? 8 : readers.count >= 4 ? 4 : min(readers.count, 2);
    turn_ = readers.own & (period_ - 1);
    // With fewer readers memory is the limit, and later waves find their operands in L2.
    next_ = readers.count > 2 && !matrix.is_streamed && schedule.is_one_wave() ? distance : steps_;
  }

  /// Keeps memory busy while the kernel in front ends. Called by a whole warp.
  WAVETILE_DEVICE static void start([[maybe_unused]] const EdgedMatrix& matrix,
                                    [[maybe_unused]] const Schedule<C>& schedule) {
    if constexpr (is_possible) {
      if (!matrix.has_map()) return;
      // A kernel that widens is not short of memory, and its first loads would queue behind these.
      constexpr std::uint32_t most_turns = ceil_div((C::widens_a ? 16 : 48) * 1024, Tile::bytes);
      const Prefetcher own(matrix, schedule, schedule.first_work());
      const Steps steps(matrix, schedule.first_work(), schedule.width());
      const std::uint32_t end = min(min(own.period_ * most_turns, distance), own.steps_);
      WAVETILE_NO_UNROLL
      for (std::uint32_t step = own.turn_; step < end; step += own.period_) {
        if (elect_one()) prefetch_tile<Tile>(matrix, steps.box, steps.after(steps.first, step));
      }
    }
  }

  /// Called for each step that is loaded. Says whether this block is to look ahead from it.
  WAVETILE_DEVICE bool take_turn() {
    if (next_ >= steps_) return false;
    return (next_++ & (period_ - 1)) == turn_;
  }

  /// Called by one lane.
  WAVETILE_DEVICE void look_ahead(const Steps& steps, Corner loaded) const {
    prefetch_tile<Tile>(matrix_, steps.box, steps.after(loaded, distance));
  }

 private:
  const EdgedMatrix& matrix_;
  std::uint32_t steps_;
  /// A power of two, and this block's place in it.
  std::uint32_t period_;
  std::uint32_t turn_;
  /// The step that is `distance` past the next to be loaded.
  std::uint32_t next_;
};

}  // namespace wavetile::detail::sm90
