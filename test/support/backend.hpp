// What the suites need from the back end that they are linked with. Failures throw.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <wavetile/runtime/arch.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile::test::backend {

/// Empty where there is no device.
std::optional<detail::Arch> arch();
bool is_simulator();

/// Whether the device can allocate this much now.
bool has_room_for(std::size_t bytes);

std::shared_ptr<std::byte> allocate(std::size_t bytes);
void upload(void* to, const void* from, std::size_t bytes);
void download(void* to, const void* from, std::size_t bytes);

std::shared_ptr<void> create_stream();
Status synchronize(void* stream);

/// A graph of what `enqueue` puts on the stream. The simulator has no graphs, and gives null.
std::shared_ptr<void> capture(void* stream, const std::function<void()>& enqueue);
/// Launches a graph and waits for it.
Status replay(void* graph, void* stream);

/// While the result lives, stream-ordered allocations of more than about `bytes` fail, in this
/// process alone. Null where the runtime has no such limit.
std::shared_ptr<void> limit_allocations(std::size_t bytes);

/// How the simulator runs this thread's launches. A real device ignores it.
struct Simulation {
  int compute_units = 0;
  unsigned shuffle_seed = 0;
  /// Only the first and last workgroups run, and those around number 65536.
  bool samples_workgroups = false;
  unsigned sample_length = 16;  ///< Of each of those runs.
};

void simulate(const Simulation& simulation);

/// This thread's launches since it last asked. A real device counts none.
std::size_t take_launch_count();

}  // namespace wavetile::test::backend
