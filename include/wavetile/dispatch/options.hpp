// The last argument of a call, and what `kernel_info` answers.
#pragma once

#include <cstddef>
#include <wavetile/problem/policy.hpp>
#include <wavetile/problem/workspace.hpp>
#include <wavetile/runtime/api.hpp>
#include <wavetile/runtime/status.hpp>
#include <wavetile/tile_order/cost_model.hpp>

namespace wavetile {

/// Set these by name, as in `{.stream = stream}`.
struct Options {
  Stream stream = nullptr;
  /// Into how many parts K is split, at most, or `stream_k`. With 0 the library decides, unless the
  /// call has a policy, which then does not split.
  int split_k = 0;
  /// Without one, a call that needs a workspace allocates and frees it in stream order.
  Workspace workspace{};
  /// The bits of a row of E then depend on that row of A, on B, on its Ds and on the device alone:
  /// not on the other rows, their number or its place among them. K is never split.
  bool batch_invariant = false;
};

/// Fields are only ever added at the end.
struct KernelInfo {
  Status status{};  ///< Unless it is ok, the call would be refused and the rest means nothing.
  Policy policy{};  ///< With no automatic field left. All are automatic if E is empty.
  int split_k = 1;  ///< The parts of each tile that is split, or `stream_k`.
  Index split_tiles = 0;
  /// Those of the main kernel that have work. Of a persistent one, at most one for each CU counts.
  Index workgroups = 0;
  std::size_t workspace_bytes = 0;
};

}  // namespace wavetile
