#pragma once

#include <cstddef>
#include <wavetile/problem/workspace.hpp>
#include <wavetile/runtime/api.hpp>
#include <wavetile/runtime/status.hpp>
#include <wavetile/runtime/workspace_pool.hpp>

namespace wavetile::detail {

inline Status check_workspace(std::size_t needed, const Workspace& given) {
  if (given.pointer == nullptr || given.bytes >= needed) return {};
  return failure(StatusCode::workspace_too_small, "workspace: its ", given.bytes,
                 " bytes are fewer than the ", needed, " that this problem needs");
}

/// One call's workspace: the caller's, a block of the pool, or else memory that is allocated and
/// freed in stream order.
class WorkspaceLease {
 public:
  explicit WorkspaceLease(Stream stream) : stream_(stream) {}
  WorkspaceLease(const WorkspaceLease&) = delete;
  WorkspaceLease& operator=(const WorkspaceLease&) = delete;

  ~WorkspaceLease() {
    if (block_ != nullptr) block_->give_back(stream_);
    if (is_owned_) static_cast<void>(runtime::release_in_order(pointer_, stream_));
  }

  Status acquire(std::size_t bytes, const Workspace& given) {
    if (bytes == 0) return {};
    if (given.pointer != nullptr) {
      pointer_ = given.pointer;
      return check_workspace(bytes, given);
    }
    block_ = workspace_pool().take(bytes, stream_);
    if (block_ != nullptr) {
      pointer_ = block_->pointer();
      return {};
    }
    Status status =
        runtime::status_of(runtime::allocate_in_order(&pointer_, bytes, stream_), "workspace");
    is_owned_ = status.ok();
    return status;
  }

  [[nodiscard]] void* pointer() const { return pointer_; }

 private:
  Stream stream_;
  void* pointer_ = nullptr;
  PooledBlock* block_ = nullptr;
  bool is_owned_ = false;
};

}  // namespace wavetile::detail
