#include "backend.hpp"

#include <stdexcept>
#include <wavetile/runtime/api.hpp>

namespace wavetile::test::backend {
namespace {

namespace runtime = detail::runtime;

void require(runtime::Error error) {
  const Status status = runtime::status_of(error, "test");
  if (!status.ok()) throw std::runtime_error(status.message());
}

}  // namespace

std::optional<detail::Arch> arch() {
  detail::Device device;
  if (!runtime::current_device(device).ok()) return {};
  return device.arch;
}

std::shared_ptr<std::byte> allocate(std::size_t bytes) {
  void* memory = nullptr;
  require(runtime::allocate(&memory, bytes));
  return {static_cast<std::byte*>(memory),
          [](std::byte* pointer) { static_cast<void>(runtime::release(pointer)); }};
}

bool has_room_for(std::size_t bytes) {
  try {
    return allocate(bytes) != nullptr;
  } catch (const std::runtime_error&) {
    return false;
  }
}

void upload(void* to, const void* from, std::size_t bytes) {
  require(runtime::copy_to_device(to, from, bytes));
}

void download(void* to, const void* from, std::size_t bytes) {
  require(runtime::copy_to_host(to, from, bytes));
}

std::shared_ptr<void> create_stream() {
  Stream stream = nullptr;
#if WAVETILE_CUDA
  require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, [](Stream handle) { static_cast<void>(cudaStreamDestroy(handle)); }};
#else
  require(hipStreamCreate(&stream));
  return {stream, [](Stream handle) { static_cast<void>(hipStreamDestroy(handle)); }};
#endif
}

Status synchronize(void* stream) { return wavetile::synchronize(static_cast<Stream>(stream)); }

#ifdef WAVETILE_SIMULATOR

bool is_simulator() { return true; }

void simulate(const Simulation& simulation) {
  sim::settings() = {.compute_units = simulation.compute_units,
                     .shuffle_seed = simulation.shuffle_seed};
  if (!simulation.samples_workgroups) return;
  sim::settings().runs_workgroup = [](std::uint64_t index, std::uint64_t count) {
    constexpr std::uint64_t few = 16;
    return index < few || index + few >= count || (index + few >= 65536 && index < 65536 + few);
  };
}

#else

bool is_simulator() { return false; }
void simulate(const Simulation& /*simulation*/) {}

#endif

}  // namespace wavetile::test::backend
