// The problems that are measured, in the groups that the summary shows.
#pragma once

#include <string>
#include <vector>

#include "harness/shapes.hpp"

namespace wavetile::bench {

struct Row {
  std::string group;
  std::string name;
  Case problem;
};

inline void add_rows(std::vector<Row>& rows, const char* group, const std::string& instance,
                     std::initializer_list<Size> sizes) {
  const Signature signature = detail::read_name("gemm_" + instance).spec.signature;
  for (const Size& size : sizes) {
    rows.push_back({group, text_of(signature.types) + "/" + text_of(size), {signature, size}});
  }
}

inline void add_workloads(std::vector<Row>& rows, const std::string& file) {
  for (const NamedSize& row : read_shapes(WAVETILE_TEST_DATA "/shapes/" + file + ".csv")) {
    Signature signature{row.types.value_or(detail::Types{}),
                        row.layouts.value_or(detail::Layouts{})};
    if (is_narrow(signature.types.a.element)) signature.types.e = detail::ElementType::bf16;
    rows.push_back({file, row.name, {signature, row.size}});
  }
}

inline std::vector<Row> all_rows() {
  constexpr Size cube{4096, 4096, 4096};
  constexpr Size large_cube{8192, 8192, 8192};
  const auto fused_sizes = {cube, Size{16384, 3072, 768}, Size{8192, 8192, 1024}};
  const auto few_rows = {Size{16, 8192, 8192}, Size{128, 8192, 8192}, Size{256, 8192, 8192}};
  std::vector<Row> rows;
  add_rows(rows, "square", "fp16_rcr_default", {{2048, 2048, 2048}, cube, large_cube});
  add_rows(rows, "square", "bf16_rcr_default", {{2048, 2048, 2048}, cube, large_cube});
  add_rows(rows, "fused", "fp16_rrrr_default_multid_FastGelu_d2", fused_sizes);
  add_rows(rows, "bias", "fp16_rrrn_default_multid_FastGelu_d1", fused_sizes);
  add_rows(rows, "precise", "fp8-bf16_rcr_default", {cube, large_cube});
  add_rows(rows, "fast", "fp8-bf16_rcr_default_fast_accumulate", {cube, large_cube});
  add_rows(rows, "blocks", "blockfp8-squarefp8-bf16_rcr_default", {cube, large_cube});
  add_rows(rows, "mx", "mxfp8-bf16_rcr_default", {{3840, 4096, 4096}});
  add_rows(rows, "mx", "mxfp4-bf16_rcr_default", {{3840, 4096, 4096}});
  add_rows(rows, "few_rows", "mxfp8-bf16_rcr_default", few_rows);
  add_rows(rows, "few_rows", "mxfp4-bf16_rcr_default", few_rows);
  add_rows(rows, "few_columns", "bf16_rcr_default", {{8192, 1, 8192}, {8192, 16, 8192}});
  add_rows(rows, "unaligned", "fp16_rcr_default", {{4095, 4097, 4099}});
  add_rows(rows, "fp32", "fp32_rcr_default", {cube});
  add_rows(rows, "tf32", "fp32_rcr_default_tf32", {cube});
  add_rows(rows, "split_bf16", "fp32_rcr_default_split_bf16", {cube});
  for (const char* file : {"resnet50", "bert", "llm"}) add_workloads(rows, file);
  return rows;
}

}  // namespace wavetile::bench
