#include "banks.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <string_view>

namespace wavetile::sim::detail {
namespace {

constexpr int most_banks = 64;

/// An instruction is served in phases, and only lanes of one phase can conflict.
struct Service {
  int banks;
  /// For each four lanes, their phase. None has more than half of the wave.
  std::string_view phases;
};

// 16-byte reads follow AMD's figures for gfx942 and HipKittens' measurements of gfx950. The older
// targets are taken to be as gfx942, and other accesses to go by neighbouring lanes.
Service service_of(Arch arch, bool is_write, int bytes) {
  if (arch == Arch::gfx950 && !is_write && bytes != 12) {
    return {64, bytes == 16 ? "0110100123323223" : "0000000011111111"};
  }
  if (bytes >= 12) return {32, is_write ? "0011223344556677" : "0123103245675476"};
  return {32, bytes == 8 ? "0000111122223333" : "0000000011111111"};
}

}  // namespace

void BankCounter::note(int lane, bool is_write, int offset, int bytes) {
  Kind& kind = kinds_[is_write ? 1 : 0][std::ranges::find(widths, bytes) - widths.begin()];
  const unsigned ordinal = kind.issued[lane]++;
  if (ordinal == kind.instructions.size()) kind.instructions.emplace_back().fill(-1);
  kind.instructions[ordinal][lane] = offset;
  has_notes_ = true;
}

void BankCounter::settle(Counters& counters) {
  if (!std::exchange(has_notes_, false)) return;
  for (const bool is_write : {false, true}) {
    for (std::size_t width = 0; width < widths.size(); ++width) {
      Kind& kind = kinds_[is_write ? 1 : 0][width];
      for (const Instruction& instruction : kind.instructions) {
        counters.lds_bank_conflicts += conflicts_of(instruction, is_write, widths[width]);
      }
      counters.lds_instructions += kind.instructions.size();
      kind.instructions.clear();
      kind.issued.fill(0);
    }
  }
}

int BankCounter::conflicts_of(const Instruction& offsets, bool is_write, int bytes) const {
  const Service service = service_of(arch_, is_write, bytes);
  // Accesses are aligned, so two of them share either all of their banks or none.
  const int unit_bits = std::countr_zero<unsigned>(bytes == 12 ? 16 : std::max(bytes, 4));
  const int last_slot = (service.banks * 4 >> unit_bits) - 1;
  const char last_phase = std::ranges::max(service.phases);
  int conflicts = 0;
  for (char phase = '0'; phase <= last_phase; ++phase) {
    // For each slot, the different units that the phase wants of it. Equal ones share a cycle.
    std::array<std::array<int, wave_size / 2>, most_banks> units;
    std::array<std::uint8_t, most_banks> demand{};
    int cycles = 1;
    for (int four = 0; four < wave_size / 4; ++four) {
      if (service.phases[four] != phase) continue;
      for (const int offset : std::span(offsets).subspan(4 * four, 4)) {
        if (offset < 0) continue;
        const int unit = offset >> unit_bits;
        const int slot = unit & last_slot;
        int* const end = units[slot].data() + demand[slot];
        if (std::find(units[slot].data(), end, unit) != end) continue;
        *end = unit;
        cycles = std::max<int>(cycles, ++demand[slot]);
      }
    }
    conflicts += cycles - 1;
  }
  return conflicts;
}

}  // namespace wavetile::sim::detail
