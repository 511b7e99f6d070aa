// What the suites need from the back end that they are linked with. Failures throw.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <wavetile/core/arch.hpp>
#include <wavetile/core/status.hpp>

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

/// How the simulator runs this thread's launches. A real device ignores it.
struct Simulation {
  int compute_units = 0;
  unsigned shuffle_seed = 0;
  /// Only the first and last workgroups run, and those around number 65536.
  bool samples_workgroups = false;
};

void simulate(const Simulation& simulation);

}  // namespace wavetile::test::backend
