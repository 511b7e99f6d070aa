// The blocks that need the same tile of an operand take turns to bring its K steps into L2 before
// they load them.
#pragma once

#include <cstdint>
#include <wavetile/sm90/pipeline/operand_steps.hpp>
#include <wavetile/sm90/pipeline/schedule.hpp>

namespace wavetile::detail::sm90 {

template <bool IsB, class C>
class Prefetcher {
  using Steps = OperandSteps<IsB, C>;
  static constexpr bool is_possible =
      C::follows_plan && C::products == 1 && !is_indexed<OperandOf<C, IsB>>;
  static constexpr std::uint32_t distance = 8;

 public:
  WAVETILE_DEVICE Prefetcher(const LoadedOf<IsB, C>& operand, const Schedule<C>& schedule,
                             const Work& work)
      : steps_(is_possible ? schedule.steps_of(work) : 0),
        readers_(schedule.template readers_of<IsB>(work)),
        // With fewer readers memory is the limit, and later waves find their operands in L2.
        next_(readers_.count > 2 && !operand.matrices[0].is_streamed && schedule.is_one_wave()
                  ? distance
                  : steps_) {}

  /// Keeps memory busy while the kernel in front ends. Called by a whole warp.
  WAVETILE_DEVICE static void start([[maybe_unused]] const LoadedOf<IsB, C>& operand,
                                    [[maybe_unused]] const Schedule<C>& schedule) {
    if constexpr (is_possible) {
      if (!operand.has_maps()) return;
      // A kernel that widens is not short of memory, and its first loads would queue behind these.
      constexpr std::uint32_t most_turns =
          ceil_div((C::widens_a ? 16 : 48) * 1024, TileOf<C, IsB>::bytes);
      const Work work = schedule.first_work();
      const Readers readers = schedule.template readers_of<IsB>(work);
      const std::uint32_t end =
          min(min(readers.period() * most_turns, distance), schedule.steps_of(work));
      WAVETILE_UNROLL
      for (int branch = 0; branch < Steps::branches; ++branch) {
        const Steps steps(operand, branch, work, schedule.width());
        WAVETILE_NO_UNROLL
        for (std::uint32_t step = readers.turn(); step < end; step += readers.period()) {
          if (elect_one()) prefetch(operand.matrices[branch], steps, step);
        }
      }
    }
  }

  [[nodiscard]] WAVETILE_DEVICE bool is_idle() const { return next_ >= steps_; }

  /// Called for each step that is loaded. Says whether this block is to look ahead from it.
  WAVETILE_DEVICE bool take_turn() {
    if (is_idle()) return false;
    return (next_++ & (readers_.period() - 1)) == readers_.turn();
  }

  /// Called by one lane.
  WAVETILE_DEVICE static void look_ahead(const EdgedMatrix& matrix, const Steps& steps,
                                         std::uint32_t loaded) {
    prefetch(matrix, steps, loaded + distance);
  }

 private:
  WAVETILE_DEVICE static void prefetch(const EdgedMatrix& matrix, const Steps& steps,
                                       std::uint32_t step) {
    prefetch_tile<typename Steps::Tile>(matrix, steps.box, steps.at(step));
  }

  std::uint32_t steps_;
  Readers readers_;
  /// The step that is `distance` past the next to be loaded.
  std::uint32_t next_;
};

}  // namespace wavetile::detail::sm90
