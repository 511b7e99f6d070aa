#include "backend.hpp"

#include <stdexcept>
#include <wavetile/runtime/api.hpp>

#ifdef WAVETILE_SIMULATOR
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#endif

// A name that HIP and CUDA spell alike but for its prefix.
#if WAVETILE_CUDA
#define WAVETILE_API(name) cuda##name
#else
#define WAVETILE_API(name) hip##name
#endif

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
std::size_t take_launch_count() { return sim::take_counters().launches; }

void simulate(const Simulation& simulation) {
  sim::settings() = {.compute_units = simulation.compute_units,
                     .shuffle_seed = simulation.shuffle_seed};
  if (!simulation.samples_workgroups) return;
  static thread_local std::uint64_t few = 0;
  few = simulation.sample_length;
  sim::settings().runs_workgroup = [](std::uint64_t index, std::uint64_t count) {
    return index < few || index + few >= count || (index + few >= 65536 && index < 65536 + few);
  };
}

std::shared_ptr<void> capture(void* /*stream*/, const std::function<void()>& /*enqueue*/) {
  return {};
}

Status replay(void* /*graph*/, void* /*stream*/) {
  return {StatusCode::runtime_error, "the simulator has no graphs"};
}

// The simulator's memory is the process's own.
std::shared_ptr<void> limit_allocations(std::size_t bytes) {
  std::size_t pages = 0;
  rlimit before{};
  if (!(std::ifstream("/proc/self/statm") >> pages) || getrlimit(RLIMIT_AS, &before) != 0)
    return {};
  const rlimit limit{pages * sysconf(_SC_PAGESIZE) + bytes, before.rlim_max};
  if (setrlimit(RLIMIT_AS, &limit) != 0) return {};
  return {new rlimit(before), [](rlimit* old) {
            setrlimit(RLIMIT_AS, old);
            delete old;
          }};
}

#else

bool is_simulator() { return false; }
std::size_t take_launch_count() { return 0; }
void simulate(const Simulation& /*simulation*/) {}

std::shared_ptr<void> capture(void* stream, const std::function<void()>& enqueue) {
  using Executable = WAVETILE_API(GraphExec_t);
  auto* const handle = static_cast<Stream>(stream);
  require(WAVETILE_API(StreamBeginCapture)(handle, WAVETILE_API(StreamCaptureModeGlobal)));
  enqueue();
  WAVETILE_API(Graph_t) graph = nullptr;
  require(WAVETILE_API(StreamEndCapture)(handle, &graph));
  Executable executable = nullptr;
  require(WAVETILE_API(GraphInstantiateWithFlags)(&executable, graph, 0));
  require(WAVETILE_API(GraphDestroy)(graph));
  return {executable,
          [](Executable done) { static_cast<void>(WAVETILE_API(GraphExecDestroy)(done)); }};
}

Status replay(void* graph, void* stream) {
  const runtime::Error error = WAVETILE_API(GraphLaunch)(
      static_cast<WAVETILE_API(GraphExec_t)>(graph), static_cast<Stream>(stream));
  const Status status = runtime::status_of(error, "replay");
  return status.ok() ? synchronize(stream) : status;
}

std::shared_ptr<void> limit_allocations([[maybe_unused]] std::size_t bytes) {
#if (defined(CUDART_VERSION) && CUDART_VERSION >= 12020) || HIP_VERSION >= 60200000
  using Pool = WAVETILE_API(MemPool_t);
  int device = 0;
  require(WAVETILE_API(GetDevice)(&device));
  WAVETILE_API(MemPoolProps) properties{};
  properties.allocType = WAVETILE_API(MemAllocationTypePinned);
  properties.location.type = WAVETILE_API(MemLocationTypeDevice);
  properties.location.id = device;
  properties.maxSize = bytes;
  Pool before = nullptr;
  Pool limited = nullptr;
  require(WAVETILE_API(DeviceGetMemPool)(&before, device));
  require(WAVETILE_API(MemPoolCreate)(&limited, &properties));
  require(WAVETILE_API(DeviceSetMemPool)(device, limited));
  return {limited, [=](Pool pool) {
            static_cast<void>(WAVETILE_API(DeviceSetMemPool)(device, before));
            static_cast<void>(WAVETILE_API(MemPoolDestroy)(pool));
          }};
#else
  return {};
#endif
}

#endif

}  // namespace wavetile::test::backend
