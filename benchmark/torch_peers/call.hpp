// How the scripts in this folder call C++: each function takes one of these, and returns the
// message of an error, or an empty one.
#pragma once

#include <any>
#include <cstddef>
#include <map>
#include <string>
#include <wavetile/wavetile.hpp>

namespace wavetile::bench {

/// As in timing.py.
struct Call {
  void* tensors[12];
  Index extents[5];
  Stream stream;
  Workspace workspace;

  [[nodiscard]] Options options() const { return {.stream = stream, .workspace = workspace}; }

  /// A batch of dense, row-major matrices.
  template <class T>
  [[nodiscard]] auto matrix(int tensor, Index rows, Index columns, Index count = 1) const {
    return batched(row_major<T>(tensors[tensor], rows, columns), count, rows * columns);
  }

  /// As PyTorch keeps them, n x k, but seen as a B.
  template <class T>
  [[nodiscard]] auto weights(int tensor, Index k, Index n, Index count = 1) const {
    return transposed(matrix<T>(tensor, n, k, count));
  }

  /// FP8 weights, whose scales are the next tensor.
  [[nodiscard]] auto block_weights(int tensor, Index k, Index n, Index count = 1) const {
    return block_scaled<128, 128>(
        weights<e4m3>(tensor, k, n, count),
        weights<float>(tensor + 1, detail::ceil_div(k, 128), detail::ceil_div(n, 128), count));
  }

  /// Weights of 4 bits in the same way.
  [[nodiscard]] auto int4_weights(int tensor, Index k, Index n, Index count = 1) const {
    return group_scaled<128>(weights<int4>(tensor, k, n, count),
                             weights<bf16>(tensor + 1, detail::ceil_div(k, 128), n, count));
  }

  [[nodiscard]] auto mxfp4_weights(int tensor, Index k, Index n, Index count = 1) const {
    return mx(weights<e2m1>(tensor, k, n, count), weights<e8m0>(tensor + 1, k / 32, n, count));
  }

  /// Their one float is the tensor after that.
  [[nodiscard]] auto nvfp4_weights(int tensor, Index k, Index n) const {
    return scaled(
        group_scaled<16>(weights<e2m1>(tensor, k, n), weights<e4m3>(tensor + 1, k / 16, n)),
        scalar<float>(tensors[tensor + 2]));
  }

  /// Of `b`, which views that tensor. The first call makes the copy, and so must not be in a graph.
  template <class B>
  [[nodiscard]] const auto& prepacked(int tensor, const B& b) const {
    std::any& copy = prepacked_copies[tensors[tensor]];
    if (!copy.has_value()) copy = prepack(b);
    return std::any_cast<const decltype(prepack(b))&>(copy);
  }

  static inline std::map<const void*, std::any> prepacked_copies;
};

inline const char* answer(const Status& status) {
  static std::string message;
  message = status.message();
  return message.c_str();
}

}  // namespace wavetile::bench
