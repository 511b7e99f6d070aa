// Runs one workgroup at a time, on one host thread.
//
// Each lane runs alone until it needs others: at a barrier, a matrix instruction and so on. Once
// all lanes of a wave have stopped, the scheduler carries out what they wait for.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>
#include <wavetile/sim/engine.hpp>
#include <wavetile/sim/simulator.hpp>

#include "banks.hpp"
#include "fiber.hpp"
#include "lds.hpp"
#include "memory.hpp"
#include "mfma.hpp"

namespace wavetile::sim::detail {

enum class Stop : std::uint8_t {
  none,
  multiply,
  read_first,
  exchange,
  wave_barrier,
  sleep,
  barrier,
  exit
};

struct LoadInFlight {
  std::uint64_t ordinal;  ///< Among the lane's global accesses.
  int offset;
  int bytes;
};

struct Lane {
  Fiber fiber;
  int thread = 0;
  dim3 index;

  Stop stop = Stop::none;
  int line = 0;  ///< Of the call that stopped it.
  const MatrixInstruction* instruction = nullptr;
  std::uint64_t value = 0;

  // The counters that s_waitcnt looks at. Accesses of each kind retire in order.
  std::uint64_t global_accesses = 0;
  std::vector<LoadInFlight> loads_in_flight;
  bool has_pending_lds_write = false;
  int lds_accesses_since_write = 0;
};

class Workgroup {
 public:
  Workgroup(const Launch& launch, const AllocationMap& allocations);
  Workgroup(const Workgroup&) = delete;
  Workgroup& operator=(const Workgroup&) = delete;
  ~Workgroup();

  /// `wait_for_others(has_written)` is called whenever only another workgroup can help this one on.
  /// It returns false if none ever will.
  Finding run(dim3 index, const std::function<bool(bool)>& wait_for_others);

  /// The one whose lane is calling.
  static Workgroup& current();
  /// Whether a lane is calling, and not the host.
  static bool is_running();

  // For the calling lane.
  [[nodiscard]] Arch arch() const { return launch_.arch; }
  Lane& lane() { return *lane_; }
  MatrixOperands& operands() { return operands_[lane_->thread % wave_size]; }
  void stop(Stop reason, int line = 0);
  [[noreturn]] void fault(const std::string& finding);

  Lds lds;
  int lds_bytes = 0;
  BankCounter banks;
  const AllocationMap& allocations;
  Counters counters;
  /// What the wave's lanes last gave to `Stop::exchange`, and how many did.
  std::array<std::uint64_t, wave_size> exchanged{};
  int exchangers = 0;

 private:
  static void enter_lane();

  void run_wave(std::span<Lane> wave);
  bool carry_out_wave_operation(std::span<Lane> wave);
  void multiply(std::span<Lane> wave, const Lane& leader);
  void exchange(std::span<Lane> wave, const Lane& leader);
  void pass_barrier(const Lane& waiter);
  void report(const Lane& lane, const std::string& finding);

  const Launch& launch_;
  std::vector<Lane> lanes_;
  Stacks stacks_;
  Fiber scheduler_;
  Lane* lane_ = nullptr;
  std::array<MatrixOperands, wave_size> operands_;
  Finding fault_;
};

}  // namespace wavetile::sim::detail
