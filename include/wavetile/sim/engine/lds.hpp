// A workgroup's LDS, which remembers who last wrote and read each byte.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace wavetile::sim::detail {

inline constexpr int wave_size = 64;
inline constexpr int max_threads = 1024;

/// A fault's report, if there is one.
using Finding = std::optional<std::string>;

/// Two accesses are ordered if one thread made both, if a workgroup barrier lies between them, or
/// within a wave a wave barrier. Hardware keeps a wave in step unasked; the simulator does not.
class Lds {
 public:
  explicit Lds(int capacity) : bytes_(capacity) {}

  [[nodiscard]] int capacity() const { return static_cast<int>(bytes_.size()); }
  unsigned char* data() { return bytes_.data(); }

  /// Before any access to the first `bytes`. A history is many times the size of what it describes.
  void keep_history_of(std::size_t bytes) {
    if (bytes > history_.size()) history_.resize(bytes);
  }

  void begin_workgroup();
  void pass_workgroup_barrier();
  void pass_wave_barrier(int wave) { wave_time_[wave] = ++clock_; }

  Finding note_read(int thread, int offset, int count);
  Finding note_write(int thread, int offset, int count);

  /// A load straight into LDS: its bytes are off limits until `land`.
  Finding note_load_in_flight(int thread, int offset, int count);
  void land(int thread, int offset, int count);

 private:
  enum class Who : std::uint8_t { one_thread, one_wave, several_waves, load_in_flight };

  struct Access {
    std::uint32_t time = 0;
    std::uint16_t thread = 0;
    Who who = Who::one_thread;
  };

  struct History {
    Access write;
    Access read;
  };

  [[nodiscard]] Access now(int thread) const {
    return {wave_time_[thread / wave_size], static_cast<std::uint16_t>(thread)};
  }

  [[nodiscard]] bool is_in_flight(const Access& write) const {
    return write.who == Who::load_in_flight && write.time >= workgroup_time_;
  }

  [[nodiscard]] bool precedes(const Access& earlier, const Access& later) const;

  std::vector<unsigned char> bytes_;
  std::vector<History> history_;
  // Times only grow, so the history of the previous workgroup needs no clearing.
  std::uint32_t clock_ = 0;
  std::uint32_t workgroup_time_ = 0;
  std::uint32_t barrier_time_ = 0;
  std::array<std::uint32_t, max_threads / wave_size> wave_time_{};
};

}  // namespace wavetile::sim::detail
