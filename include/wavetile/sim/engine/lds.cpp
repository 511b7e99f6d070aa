#include "lds.hpp"

#include <wavetile/runtime/status.hpp>

namespace wavetile::sim::detail {
namespace {

using wavetile::detail::concat;

std::string race(const char* action, int byte, int other, const char* other_action) {
  return concat("LDS race: ", action, " byte ", byte, ", which thread ", other, " ", other_action,
                " with no barrier between");
}

std::string too_early(const char* action, int byte, int loader) {
  return concat("direct-to-LDS load used before its wait: ", action, " byte ", byte,
                " while the load of thread ", loader, " is in flight");
}

}  // namespace

void Lds::begin_workgroup() {
  pass_workgroup_barrier();
  workgroup_time_ = clock_;
}

void Lds::pass_workgroup_barrier() {
  barrier_time_ = ++clock_;
  wave_time_.fill(clock_);
}

bool Lds::precedes(const Access& earlier, const Access& later) const {
  if (earlier.time < barrier_time_) return true;
  if (earlier.who == Who::one_thread && earlier.thread == later.thread) return true;
  return earlier.who != Who::several_waves &&
         earlier.thread / wave_size == later.thread / wave_size && earlier.time < later.time;
}

Finding Lds::note_read(int thread, int offset, int count) {
  const Access access = now(thread);
  for (int byte = offset; byte < offset + count; ++byte) {
    auto& [write, read] = history_[byte];
    if (write.time < workgroup_time_) return concat("read of unwritten LDS at byte ", byte);
    if (is_in_flight(write)) return too_early("reads", byte, write.thread);
    if (!precedes(write, access)) return race("reads", byte, write.thread, "wrote");
    if (precedes(read, access)) {
      read = access;
    } else if (read.who != Who::several_waves) {
      read.who = read.thread / wave_size == thread / wave_size ? Who::one_wave : Who::several_waves;
    }
  }
  return {};
}

Finding Lds::note_write(int thread, int offset, int count) {
  const Access access = now(thread);
  for (int byte = offset; byte < offset + count; ++byte) {
    auto& [write, read] = history_[byte];
    if (is_in_flight(write)) return too_early("writes", byte, write.thread);
    if (!precedes(write, access)) return race("writes", byte, write.thread, "wrote");
    if (!precedes(read, access)) {
      return race("writes", byte, read.thread,
                  read.who == Who::one_thread ? "read" : "and others read");
    }
    write = access;
  }
  return {};
}

Finding Lds::note_load_in_flight(int thread, int offset, int count) {
  Finding finding = note_write(thread, offset, count);
  for (int byte = offset; byte < offset + count; ++byte) {
    history_[byte].write.who = Who::load_in_flight;
  }
  return finding;
}

void Lds::land(int thread, int offset, int count) {
  for (int byte = offset; byte < offset + count; ++byte) history_[byte].write = now(thread);
}

}  // namespace wavetile::sim::detail
