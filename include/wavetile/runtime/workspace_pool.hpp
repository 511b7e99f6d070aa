// The memory that the library keeps for calls that bring no workspace.
//
// The runtimes' stream-ordered pools hand their memory back at each synchronisation, which makes
// the next call a hundred microseconds slower. ROCm's has also been seen to lose data that way
// (github.com/ROCm/rocm-systems/issues/10943).
#pragma once

#include <cstddef>
#include <cstdint>
#include <wavetile/runtime/api.hpp>

namespace wavetile::detail {

/// One host thread at a time claims a block, and enqueues the work that uses it. The next user's
/// stream waits for that work.
class PooledBlock {
 public:
  [[nodiscard]] void* pointer() const { return pointer_; }

  /// After the work has been put on `stream`.
  void give_back(Stream stream) {
    stream_ = stream;
    // With no record of the work, the block could never be used safely again.
    if (runtime::succeeds(WAVETILE_GPU(EventRecord)(last_use_, stream))) release();
  }

 private:
  friend class WorkspacePool;

  bool claim() { return !__atomic_test_and_set(&is_claimed_, __ATOMIC_ACQUIRE); }
  void release() { __atomic_clear(&is_claimed_, __ATOMIC_RELEASE); }

  void* pointer_ = nullptr;
  std::size_t bytes_ = 0;
  std::uint64_t allocation_ = 0;
  runtime::Context context_{};
  Stream stream_ = nullptr;
  WAVETILE_GPU(Event_t) last_use_ = nullptr;
  bool is_claimed_ = false;
};

/// Blocks are never freed, since that would wait for the whole device. Their sizes are powers of
/// two, so that growing needs cost little.
class WorkspacePool {
 public:
  static constexpr std::size_t capacity = std::size_t{1} << 30;
  static constexpr std::size_t smallest_block = std::size_t{2} << 20;

  /// Null if the pool cannot serve, as for a graph, which may run at any later time.
  WAVETILE_COLD PooledBlock* take(std::size_t bytes, Stream stream) {
    WAVETILE_GPU(StreamCaptureStatus) capture{};
    if (bytes > capacity || !runtime::succeeds(WAVETILE_GPU(StreamIsCapturing)(stream, &capture)) ||
        capture != WAVETILE_GPU(StreamCaptureStatusNone)) {
      return nullptr;
    }
    // Else allocating and asking about events would break a capture on any other stream.
    auto mode = WAVETILE_GPU(StreamCaptureModeRelaxed);
    if (!runtime::succeeds(WAVETILE_GPU(ThreadExchangeStreamCaptureMode)(&mode))) return nullptr;
    PooledBlock* block = reuse(bytes, stream);
    if (block == nullptr) block = grow(bytes);
    runtime::succeeds(WAVETILE_GPU(ThreadExchangeStreamCaptureMode)(&mode));
    return block;
  }

 private:
  /// No stream is made to wait for another's work.
  WAVETILE_COLD PooledBlock* reuse(std::size_t bytes, Stream stream) {
    const runtime::Context context = runtime::current_context();
    for (PooledBlock& block : blocks_.items) {
      if (!block.claim()) continue;
      if (block.bytes_ > 0 && runtime::allocation_id(block.pointer_) != block.allocation_) {
        // The device has been reset.
        count(-block.bytes_);
        block.bytes_ = 0;
      }
      // A stream's handle proves nothing: a new stream may have it, or each thread its own stream.
      if (block.bytes_ >= bytes && block.context_ == context &&
          (block.stream_ == stream ||
           runtime::succeeds(WAVETILE_GPU(EventQuery)(block.last_use_))) &&
          runtime::succeeds(WAVETILE_GPU(StreamWaitEvent)(stream, block.last_use_, 0))) {
        return &block;
      }
      block.release();
    }
    return nullptr;
  }

  WAVETILE_COLD PooledBlock* grow(std::size_t needed) {
    std::size_t bytes = smallest_block;
    while (bytes < needed) bytes *= 2;
    for (PooledBlock& block : blocks_.items) {
      if (!block.claim()) continue;
      if (block.bytes_ > 0) {
        block.release();
        continue;
      }
      if (count(bytes) <= capacity && allocate(block, bytes)) return &block;
      count(-bytes);
      block.release();
      break;
    }
    return nullptr;
  }

  WAVETILE_COLD static bool allocate(PooledBlock& block, std::size_t bytes) {
    if (!runtime::succeeds(WAVETILE_GPU(EventCreateWithFlags)(&block.last_use_,
                                                              WAVETILE_GPU(EventDisableTiming)))) {
      return false;
    }
    if (!runtime::succeeds(runtime::allocate(&block.pointer_, bytes))) {
      runtime::succeeds(WAVETILE_GPU(EventDestroy)(block.last_use_));
      return false;
    }
    block.bytes_ = bytes;
    block.allocation_ = runtime::allocation_id(block.pointer_);
    block.context_ = runtime::current_context();
    return true;
  }

  std::size_t count(std::size_t bytes) {
    return __atomic_add_fetch(&bytes_, bytes, __ATOMIC_RELAXED);
  }

  Array<PooledBlock, 32> blocks_{};
  std::size_t bytes_ = 0;
};

/// That of the calling thread's device.
inline WorkspacePool& workspace_pool() {
  int ordinal = 0;
  runtime::succeeds(WAVETILE_GPU(GetDevice)(&ordinal));
  static Array<WorkspacePool, max_devices> pools{};
  return pools[ordinal % max_devices];
}

}  // namespace wavetile::detail
