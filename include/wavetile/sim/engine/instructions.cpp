// What a lane can ask of the engine: memory accesses, waits, and operations of its whole wave.
#include <algorithm>
#include <bit>
#include <cstring>
#include <wavetile/runtime/status.hpp>
#include <wavetile/sim/engine.hpp>

#include "workgroup.hpp"

namespace wavetile::sim::detail {
namespace {

using wavetile::detail::concat;
using wavetile::detail::is_aligned;

void report_if(const Finding& finding) {
  if (finding) Workgroup::current().fault(*finding);
}

int checked_lds_offset(const void* address, int bytes, int alignment) {
  Workgroup& group = Workgroup::current();
  const auto offset = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(address) -
                                                reinterpret_cast<std::uintptr_t>(group.lds.data()));
  if (offset < 0 || offset > group.lds_bytes - bytes) {
    group.fault(concat("access outside an allocation: ", bytes, " bytes at offset ", offset,
                       " of LDS, which has ", group.lds_bytes));
  }
  if (offset % alignment != 0) {
    group.fault(concat("misaligned access: ", bytes, " bytes at offset ", offset, " of LDS"));
  }
  return static_cast<int>(offset);
}

/// Larger values move in several instructions, as wide as their size allows. Twelve bytes are one
/// instruction, aligned as sixteen are.
void access_lds(const void* address, int bytes, bool is_write) {
  Workgroup& group = Workgroup::current();
  Lane& lane = group.lane();
  const int width = bytes == 12 ? bytes : wavetile::detail::power_of_two_in(bytes, 16);
  const int offset = checked_lds_offset(address, bytes, bytes == 12 ? 16 : width);
  report_if(is_write ? group.lds.note_write(lane.thread, offset, bytes)
                     : group.lds.note_read(lane.thread, offset, bytes));
  for (int part = 0; part < bytes; part += width) {
    group.banks.note(lane.thread % wave_size, is_write, offset + part, width);
  }
  lane.has_pending_lds_write |= is_write;
  lane.lds_accesses_since_write = is_write ? 0 : lane.lds_accesses_since_write + bytes / width;
}

void check_global(const void* address, int bytes) {
  Workgroup& group = Workgroup::current();
  const Allocation nearest = group.allocations.nearest(address);
  if (!nearest.holds(address, bytes)) {
    group.fault(concat(
        "access outside an allocation: ", bytes, " bytes",
        nearest.bytes == 0
            ? std::string(" below all device memory")
            : concat(" at offset ", reinterpret_cast<std::uintptr_t>(address) - nearest.start,
                     " from the nearest, which has ", nearest.bytes)));
  }
  if (!is_aligned(address, wavetile::detail::power_of_two_in(bytes, 4))) {
    group.fault(concat("misaligned access: ", bytes,
                       " bytes of global memory at an address that is ",
                       reinterpret_cast<std::uintptr_t>(address) % 4, " past a dword"));
  }
}

void read_checked(void* to, const void* address, int bytes) {
  check_global(address, bytes);
  std::memcpy(to, address, bytes);
  Counters& counters = Workgroup::current().counters;
  counters.global_bytes_read += bytes;
  ++counters.global_loads;
}

void write_checked(void* address, const void* from, int bytes) {
  check_global(address, bytes);
  std::memcpy(address, from, bytes);
  Counters& counters = Workgroup::current().counters;
  counters.global_bytes_written += bytes;
  ++counters.global_stores;
}

void count_global_access() { ++Workgroup::current().lane().global_accesses; }

/// Wide accesses are checked dword by dword, and one that straddles the end is out of range.
int bytes_in_range(const BufferAccess& access) {
  const auto starting_at = [&](std::int64_t offset) {
    const std::int64_t room =
        std::clamp<std::int64_t>(access.buffer.size - offset, 0, access.bytes);
    return static_cast<int>(room - room % std::min(access.bytes, 4));
  };
  const int bytes = starting_at(access.lane_offset);
  if (bytes != starting_at(std::int64_t{access.lane_offset} + access.scalar_offset)) {
    Workgroup::current().fault(concat("ambiguous buffer access: whether offset ",
                                      access.lane_offset, " is within ", access.buffer.size,
                                      " bytes depends on whether the hardware counts soffset ",
                                      access.scalar_offset));
  }
  return bytes;
}

unsigned char* address_of(const BufferAccess& access) {
  return access.buffer.base + access.scalar_offset + access.lane_offset;
}

[[noreturn]] void lacks(const std::string& instruction) {
  Workgroup& group = Workgroup::current();
  group.fault(concat("missing instruction: ", name_of(group.arch()), " has no ", instruction));
}

}  // namespace

unsigned char* lds_allocate(int bytes) {
  Workgroup& group = Workgroup::current();
  if (bytes > group.lds.capacity()) {
    group.fault(concat("too much LDS: ", bytes, " bytes, but ", name_of(group.arch()), " has ",
                       group.lds.capacity()));
  }
  if (group.lds_bytes != 0 && group.lds_bytes != bytes) {
    group.fault("a second block of LDS: ask once, for all that the kernel needs");
  }
  group.lds_bytes = bytes;
  group.lds.keep_history_of(bytes);
  return group.lds.data();
}

void lds_read(void* to, const void* address, int bytes) {
  access_lds(address, bytes, false);
  std::memcpy(to, address, bytes);
}

void lds_write(void* address, const void* from, int bytes) {
  access_lds(address, bytes, true);
  std::memcpy(address, from, bytes);
}

void global_read(void* to, const void* address, int bytes) {
  count_global_access();
  read_checked(to, address, bytes);
}

void global_write(void* address, const void* from, int bytes) {
  count_global_access();
  write_checked(address, from, bytes);
}

void global_atomic(const void* address, int bytes, bool may_change) {
  count_global_access();
  check_global(address, bytes);
  Counters& counters = Workgroup::current().counters;
  (may_change ? counters.global_bytes_written : counters.global_bytes_read) += bytes;
}

void buffer_read(void* to, const BufferAccess& access) {
  count_global_access();
  std::memset(to, 0, access.bytes);
  if (const int bytes = bytes_in_range(access); bytes > 0)
    read_checked(to, address_of(access), bytes);
}

void buffer_write(const BufferAccess& access, const void* from) {
  count_global_access();
  if (const int bytes = bytes_in_range(access); bytes > 0)
    write_checked(address_of(access), from, bytes);
}

void buffer_read_to_lds(void* wave_address, const BufferAccess& access) {
  Workgroup& group = Workgroup::current();
  Lane& lane = group.lane();
  const int bytes = access.bytes;
  const bool is_wide = group.arch() == Arch::gfx950 && (bytes == 12 || bytes == 16);
  if (bytes != 1 && bytes != 2 && bytes != 4 && !is_wide) {
    lacks(concat(bytes, "-byte load into LDS"));
  }
  const std::ptrdiff_t lane_pitch = is_wide ? 16 : 4;
  auto* to = static_cast<unsigned char*>(wave_address) + lane.thread % wave_size * lane_pitch;
  const int offset = checked_lds_offset(to, bytes, std::min(bytes, 4));
  report_if(group.lds.note_load_in_flight(lane.thread, offset, bytes));
  buffer_read(to, access);
  lane.loads_in_flight.push_back({lane.global_accesses, offset, bytes});
}

void wait_for_counters(int encoded) {
  Workgroup& group = Workgroup::current();
  Lane& lane = group.lane();
  const auto vmcnt = static_cast<std::uint64_t>((encoded & 0xf) | (encoded >> 14 & 0x3) << 4);
  const int lgkmcnt = encoded >> 8 & 0xf;
  // The largest value of each field means not to wait.
  if (lgkmcnt < 15 && lane.lds_accesses_since_write >= lgkmcnt) lane.has_pending_lds_write = false;
  if (vmcnt == 63) return;
  std::erase_if(lane.loads_in_flight, [&](const LoadInFlight& load) {
    const bool has_landed = lane.global_accesses - load.ordinal >= vmcnt;
    if (has_landed) group.lds.land(lane.thread, load.offset, load.bytes);
    return has_landed;
  });
}

void workgroup_barrier(int line) {
  Workgroup& group = Workgroup::current();
  if (group.lane().has_pending_lds_write) {
    group.fault(concat("barrier with LDS writes pending: s_barrier at line ", line,
                       " needs a wait for lgkmcnt before it"));
  }
  group.stop(Stop::barrier, line);
}

void wave_barrier(int line) { Workgroup::current().stop(Stop::wave_barrier, line); }

std::uint32_t read_first_lane(std::uint32_t value, int line) {
  Workgroup& group = Workgroup::current();
  group.lane().value = value;
  group.stop(Stop::read_first, line);
  return static_cast<std::uint32_t>(group.lane().value);
}

const std::uint64_t* exchange(std::uint64_t value, int line) {
  Workgroup& group = Workgroup::current();
  group.lane().value = value;
  group.stop(Stop::exchange, line);
  return group.exchanged.data();
}

std::uint64_t lds_read_transposed(const void* address, int element_bits, int line) {
  require_instruction("transposing LDS read", Arch::gfx950);
  Workgroup& group = Workgroup::current();
  std::uint64_t own = 0;
  lds_read(&own, address, sizeof own);
  const std::uint64_t* all = exchange(own, line);
  if (group.exchangers != wave_size) {
    group.fault(
        concat("divergent transposing read: it needs all 64 lanes, but has ", group.exchangers));
  }
  // The 16 lanes hold rows of 16 elements, one after another. Each gets one column.
  const int per_lane = 64 / element_bits;
  const int lane = group.lane().thread % wave_size;
  std::uint64_t column = 0;
  for (int row = 0; row < per_lane; ++row) {
    const int element = 16 * row + lane % 16;
    const std::uint64_t source = all[lane / 16 * 16 + element / per_lane];
    column |= (source >> element % per_lane * element_bits) % (1U << element_bits)
              << row * element_bits;
  }
  return column;
}

void require_instruction(const char* name, Arch oldest) {
  if (Workgroup::is_running() && Workgroup::current().arch() < oldest) lacks(name);
}

void sleep() { Workgroup::current().stop(Stop::sleep); }

void multiply(const MatrixInstruction& instruction, const MatrixInput& a, const MatrixInput& b,
              void* sums, int modifiers) {
  Workgroup& group = Workgroup::current();
  if (group.arch() < instruction.oldest || group.arch() > instruction.newest)
    lacks(instruction.name);
  if (modifiers != 0) group.fault("cbsz, abid and blgp are not simulated, and must be 0");
  group.lane().instruction = &instruction;
  group.operands() = {a, b, sums};
  group.stop(Stop::multiply);
}

}  // namespace wavetile::sim::detail
