#include "workgroup.hpp"

#include <algorithm>
#include <cstdlib>
#include <wavetile/runtime/status.hpp>

namespace wavetile::sim::detail {
namespace {

using wavetile::detail::concat;

constinit thread_local Workgroup* running = nullptr;

bool is_in_same_call(const Lane& x, const Lane& y) {
  return x.stop == y.stop && x.line == y.line && x.instruction == y.instruction;
}

}  // namespace

Workgroup::Workgroup(const Launch& launch, const AllocationMap& allocation_map)
    : lds((launch.arch == Arch::gfx950 ? 160 : 64) << 10),
      banks(launch.arch),
      allocations(allocation_map),
      launch_(launch),
      lanes_(std::size_t{launch.block.x} * launch.block.y * launch.block.z),
      stacks_(lanes_.size()) {}

Workgroup::~Workgroup() { running = nullptr; }

Workgroup& Workgroup::current() { return *running; }
bool Workgroup::is_running() { return running != nullptr; }

Finding Workgroup::run(dim3 index, const std::function<bool(bool)>& wait_for_others) {
  if (stacks_.data() == nullptr) return "no memory for the lanes' stacks";
  running = this;
  blockIdx = index;
  blockDim = launch_.block;
  gridDim = launch_.grid;
  lds.begin_workgroup();
  lds_bytes = 0;
  ++counters.workgroups;
  for (unsigned thread = 0; thread < lanes_.size(); ++thread) {
    Lane& lane = lanes_[thread] = {};
    lane.thread = static_cast<int>(thread);
    lane.index = {thread % blockDim.x, thread / blockDim.x % blockDim.y,
                  thread / (blockDim.x * blockDim.y)};
    lane.fiber.restart(stacks_.data() + thread * Stacks::bytes_each, Stacks::bytes_each,
                       enter_lane);
  }

  std::uint64_t written = counters.global_bytes_written;
  while (!fault_) {
    for (std::size_t first = 0; first < lanes_.size() && !fault_; first += wave_size) {
      run_wave(std::span(lanes_).subspan(first,
                                         std::min<std::size_t>(wave_size, lanes_.size() - first)));
    }
    if (fault_) break;
    if (const auto sleeper = std::ranges::find(lanes_, Stop::sleep, &Lane::stop);
        sleeper != lanes_.end()) {
      if (!wait_for_others(std::exchange(written, counters.global_bytes_written) !=
                           counters.global_bytes_written)) {
        report(*sleeper, "deadlock: every resident workgroup waits for another");
      }
    } else if (const auto waiter = std::ranges::find(lanes_, Stop::barrier, &Lane::stop);
               waiter != lanes_.end()) {
      pass_barrier(*waiter);
    } else {
      break;
    }
  }
  return fault_;
}

void Workgroup::enter_lane() {
  const Launch& launch = running->launch_;
  launch.invoke(launch.kernel, launch.arguments);
  running->stop(Stop::exit);
}

void Workgroup::stop(Stop reason, int line) {
  lane_->stop = reason;
  lane_->line = line;
  lane_->fiber.switch_to(scheduler_);
}

void Workgroup::fault(const std::string& finding) {
  report(*lane_, finding);
  stop(Stop::exit);
  std::abort();  // A lane that has exited is never resumed.
}

void Workgroup::report(const Lane& lane, const std::string& finding) {
  if (fault_) return;
  fault_ =
      concat(finding, "; at lane ", lane.thread % wave_size, " of wave ", lane.thread / wave_size,
             ", workgroup (", blockIdx.x, ", ", blockIdx.y, ", ", blockIdx.z, ")");
}

/// Until every lane sleeps, waits at a workgroup barrier or has exited.
void Workgroup::run_wave(std::span<Lane> wave) {
  for (Lane& lane : wave) {
    if (lane.stop == Stop::sleep) lane.stop = Stop::none;
  }
  do {
    for (Lane& lane : wave) {
      if (lane.stop != Stop::none || fault_) continue;
      lane_ = &lane;
      lane.instruction = nullptr;
      threadIdx = lane.index;
      scheduler_.switch_to(lane.fiber);
    }
    banks.settle(counters);
  } while (!fault_ && carry_out_wave_operation(wave));
}

bool Workgroup::carry_out_wave_operation(std::span<Lane> wave) {
  // A sleeping lane holds up its whole wave.
  if (std::ranges::find(wave, Stop::sleep, &Lane::stop) != wave.end()) return false;
  const auto first =
      std::ranges::find_if(wave, [](const Lane& lane) { return lane.stop < Stop::sleep; });
  if (first == wave.end()) return false;

  Lane& leader = *first;
  if (leader.stop == Stop::multiply) multiply(wave, leader);
  if (leader.stop == Stop::exchange) exchange(wave, leader);
  if (leader.stop == Stop::wave_barrier) lds.pass_wave_barrier(leader.thread / wave_size);
  for (Lane& lane : wave) {
    if (&lane == &leader || !is_in_same_call(lane, leader)) continue;
    lane.value = leader.value;
    lane.stop = Stop::none;
  }
  leader.stop = Stop::none;
  return true;
}

void Workgroup::multiply(std::span<Lane> wave, const Lane& leader) {
  const auto present =
      std::ranges::count_if(wave, [&](const Lane& lane) { return is_in_same_call(lane, leader); });
  if (present != wave_size) {
    report(leader, concat("divergent matrix instruction: ", leader.instruction->name,
                          " needs all 64 lanes, but has ", present));
    return;
  }
  execute(*leader.instruction, launch_.arch, operands_);
  ++counters.matrix_instructions;
}

void Workgroup::exchange(std::span<Lane> wave, const Lane& leader) {
  exchanged = {};
  exchangers = 0;
  for (const Lane& lane : wave) {
    if (!is_in_same_call(lane, leader)) continue;
    exchanged[lane.thread % wave_size] = lane.value;
    ++exchangers;
  }
}

// Waves may meet from different places, as in ping-pong schedules, but the lanes of one may not.
// Hardware lets a wave exit while others wait; here that is a fault too.
void Workgroup::pass_barrier(const Lane& waiter) {
  for (const Lane& lane : lanes_) {
    if (lane.stop == Stop::exit) {
      report(lane, concat("divergent barrier: exits while thread ", waiter.thread,
                          " waits at line ", waiter.line));
    } else if (const Lane& first = lanes_[lane.thread - lane.thread % wave_size];
               lane.line != first.line) {
      report(lane, concat("divergent barrier: waits at line ", lane.line, ", but lane 0 at line ",
                          first.line));
    }
  }
  for (Lane& lane : lanes_) lane.stop = Stop::none;
  lds.pass_workgroup_barrier();
  ++counters.barriers;
}

}  // namespace wavetile::sim::detail
