// Counts LDS bank conflicts.
#pragma once

#include <array>
#include <vector>
#include <wavetile/sim/engine.hpp>
#include <wavetile/sim/simulator.hpp>

#include "lds.hpp"

namespace wavetile::sim::detail {

/// Lanes run one after another, so a wave's instructions are pieced together afterwards: the n-th
/// access of one direction and width by each lane is taken to be the same instruction.
class BankCounter {
 public:
  explicit BankCounter(Arch arch) : arch_(arch) {}

  /// `bytes` is 12, or a power of two up to 16.
  void note(int lane, bool is_write, int offset, int bytes);

  /// Counts what the wave's lanes noted since they last met.
  void settle(Counters& counters);

 private:
  /// Each lane's offset, or -1 where it was inactive.
  using Instruction = std::array<int, wave_size>;

  struct Kind {
    std::vector<Instruction> instructions;
    std::array<unsigned, wave_size> issued{};
  };

  static constexpr std::array widths{16, 8, 4, 12, 2, 1};

  [[nodiscard]] int conflicts_of(const Instruction& offsets, bool is_write, int bytes) const;

  Arch arch_;
  std::array<std::array<Kind, widths.size()>, 2> kinds_;
  bool has_notes_ = false;
};

}  // namespace wavetile::sim::detail
