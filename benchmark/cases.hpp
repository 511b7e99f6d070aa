// The problems that are measured. Each input type has a source file of its own, to build in
// parallel.
#pragma once

#include "../test/support/workloads.hpp"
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

/// The rows of the shape files whose type is `dtype`. They are column-major, so the same memory is
/// measured as the row-major product of B by A. `Of<L>` is a factor whose rows by K have layout L.
template <template <Layout> class Of, class Result, Layout ALayout, Layout BLayout>
void add_workloads(const char* dtype) {
  for (const char* file : {"resnet50", "bert", "llm"}) {
    for (const test::Workload& row : test::workloads(file)) {
      if (row.dtype != dtype || row.a_layout != ALayout || row.b_layout != BLayout) continue;
      add_case<Operands<Of<detail::transposed(BLayout)>, Of<ALayout>, Result>>(
          file, {row.n, row.m, row.k, row.batch}, row.name);
    }
  }
}

template <class T>
struct Unscaled {
  template <Layout L>
  using Of = Factor<T, Scaling::none, L>;
};

/// ResNet-50 and BERT, whose transposes are NN, NT and TN.
template <class T>
void add_vision_and_bert(const char* dtype) {
  add_workloads<Unscaled<T>::template Of, T, Layout::col_major, Layout::col_major>(dtype);
  add_workloads<Unscaled<T>::template Of, T, Layout::col_major, Layout::row_major>(dtype);
  add_workloads<Unscaled<T>::template Of, T, Layout::row_major, Layout::col_major>(dtype);
}

template <class T>
void add_language_models(const char* dtype) {
  add_workloads<Unscaled<T>::template Of, bf16, Layout::row_major, Layout::col_major>(dtype);
}

}  // namespace wavetile::bench
