#pragma once

#include <cstddef>

namespace wavetile {

/// Device memory that a call may overwrite, at any alignment. `workspace_size` says how much.
struct Workspace {
  void* pointer = nullptr;
  std::size_t bytes = 0;
};

}  // namespace wavetile
