// The problems that are measured. Each input type has a source file of its own, to build in
// parallel.
#pragma once

#include "measure.hpp"

namespace wavetile::bench {

void add_fp16_cases();
void add_bf16_cases();
void add_fp32_cases();
void add_fp8_cases();
void add_mx_cases();

template <class T>
using Plain = Operands<Factor<T>, Factor<T>, T>;

template <class T>
void add_square(Index size) {
  add_case<Plain<T>>("square", {size, size, size});
}

template <class T>
void add_fused(const char* group, Index m, Index n, Index k) {
  using RowMajorB = Factor<T, Scaling::none, Layout::col_major>;
  add_case<Operands<Factor<T>, RowMajorB, T, true>>(group, {m, n, k});
}

/// The sizes that ONNX Runtime's kernel explorer profiles (microsoft/onnxruntime, MIT): one and 64
/// sequences of 384 tokens, through the projections of BERT-base and BERT-large.
template <class T>
void add_bert() {
  for (const Index tokens : {384, 64 * 384}) {
    for (const Index hidden : {768, 1024}) {
      for (const Index depth : {1, 3, 4}) add_fused<T>("bert", tokens, hidden, depth * hidden);
      add_fused<T>("bert", tokens, 4 * hidden, hidden);
    }
  }
}

}  // namespace wavetile::bench
