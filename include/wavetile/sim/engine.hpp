// The calls from simulated code into the engine, which is compiled once for all targets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <wavetile/numeric/element.hpp>
#include <wavetile/runtime/arch.hpp>

struct dim3 {
  unsigned x;
  unsigned y;
  unsigned z;

  constexpr dim3(unsigned x_extent = 1, unsigned y_extent = 1, unsigned z_extent = 1) noexcept
      : x(x_extent), y(y_extent), z(z_extent) {}
};

// The engine sets these whenever it switches to a lane.
inline constinit thread_local dim3 threadIdx;
inline constinit thread_local dim3 blockIdx;
inline constinit thread_local dim3 blockDim;
inline constinit thread_local dim3 gridDim;

namespace wavetile::sim::detail {

using wavetile::detail::Arch;
using wavetile::detail::ElementType;

// Calls from the host.

struct Launch {
  Arch arch;
  dim3 grid;
  dim3 block;
  const void* kernel;
  /// Calls `kernel` with `arguments`, as one lane.
  void (*invoke)(const void* kernel, void** arguments);
  void** arguments;
};

/// Runs the whole grid. Returns the first fault's report, or an empty string.
std::string run(const Launch& launch);

int compute_units(Arch arch);

/// Null if there is no room.
void* allocate(std::size_t bytes);
/// False if `pointer` does not start an allocation.
bool release(void* pointer);
bool is_allocated(const void* pointer, std::size_t bytes);

// Calls from a lane. None returns after a fault.

unsigned char* lds_allocate(int bytes);
void lds_read(void* to, const void* address, int bytes);
void lds_write(void* address, const void* from, int bytes);

void global_read(void* to, const void* address, int bytes);
void global_write(void* address, const void* from, int bytes);
/// Checks an access that the lane then makes itself.
void global_atomic(const void* address, int bytes, bool may_change);

struct Buffer {
  unsigned char* base;
  std::uint32_t size;
};

struct BufferAccess {
  Buffer buffer;
  std::uint32_t lane_offset;
  std::uint32_t scalar_offset;
  int bytes;
};

void buffer_read(void* to, const BufferAccess& access);
void buffer_write(const BufferAccess& access, const void* from);
void buffer_read_to_lds(void* wave_address, const BufferAccess& access);

void wait_for_counters(int encoded);
/// `line` tells apart the places from which lanes of one wave may call.
void workgroup_barrier(int line);
void wave_barrier(int line);
std::uint32_t read_first_lane(std::uint32_t value, int line);
/// The `value` of each lane of the wave, or zero for one that does not call. It stays until the
/// lane's next call.
const std::uint64_t* exchange(std::uint64_t value, int line);
/// Each 16 lanes read 8 bytes each, and share out the elements as the columns of a matrix.
std::uint64_t lds_read_transposed(const void* address, int element_bits, int line);
void sleep();

/// A fault unless the target is from `oldest` on.
void require_instruction(const char* name, Arch oldest);

struct MatrixInstruction {
  const char* name;
  int width;
  int k;
  Arch oldest;
  Arch newest;
  /// xf32 truncates its inputs to 10 fraction bits.
  bool is_xf32 = false;
};

/// One lane's registers of A or B, and its MX scale.
struct MatrixInput {
  const void* registers = nullptr;
  ElementType type = ElementType::fp32;
  std::uint8_t scale = 127;
};

/// `sums` += `a` `b`, once all lanes of the wave have called with their registers.
void multiply(const MatrixInstruction& instruction, const MatrixInput& a, const MatrixInput& b,
              void* sums, int modifiers);

}  // namespace wavetile::sim::detail
