// The problems that are measured, and the lines in which the summary shows them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/shapes.hpp"

namespace wavetile::bench {

/// What a row's time is compared with.
enum class Rival : std::uint8_t { vendor, best_instance, own_workspace, copy };

struct Row {
  std::string group;
  std::string name;
  Case problem;
  Rival rival = Rival::vendor;
};

inline void add_rows(std::vector<Row>& rows, const char* group, const std::string& instance,
                     std::initializer_list<Size> sizes, Rival rival = Rival::vendor) {
  const Signature signature = detail::read_name("gemm_" + instance).spec.signature;
  for (const Size& size : sizes) {
    rows.push_back(
        {group, text_of(signature.types) + "/" + text_of(size), {signature, size}, rival});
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
  const auto few_rows = {Size{128, 8192, 8192}, Size{256, 8192, 8192}};
  std::vector<Row> rows;
  add_rows(rows, "square", "fp16_rcr_default", {{2048, 2048, 2048}, cube, large_cube});
  add_rows(rows, "square", "bf16_rcr_default", {{2048, 2048, 2048}, cube, large_cube});
  add_rows(rows, "fused", "fp16_rrrr_default_multid_FastGelu_d2", fused_sizes);
  add_rows(rows, "bias", "fp16_rrrn_default_multid_FastGelu_d1", fused_sizes);
  add_rows(rows, "precise", "fp8-bf16_rcr_default", {cube, large_cube});
  add_rows(rows, "fast", "fp8-bf16_rcr_default_fast_accumulate", {cube, large_cube});
  add_rows(rows, "blocks", "blockfp8-squarefp8-bf16_rcr_default", {cube, large_cube});
  add_rows(rows, "mxfp8", "mxfp8-bf16_rcr_default", {{3840, 4096, 4096}});
  add_rows(rows, "mxfp4", "mxfp4-bf16_rcr_default", {{3840, 4096, 4096}});
  add_rows(rows, "mxfp8_16_rows", "mxfp8-bf16_rcr_default", {{16, 8192, 8192}});
  add_rows(rows, "mxfp4_16_rows", "mxfp4-bf16_rcr_default", {{16, 8192, 8192}});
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

struct Line {
  const char* title;
  std::function<bool(const Row&)> has;
};

inline auto group(const char* name) {
  return [name](const Row& row) { return row.group == name; };
}

inline std::vector<Line> all_lines() {
  const auto is_fp16 = [](const Row& row) {
    return row.problem.signature.types.a.element == detail::ElementType::fp16;
  };
  const auto tokens = [](const Row& row) { return row.problem.size.n; };
  return {
      {"fp16 and bf16 squares", group("square")},
      {"FastGelu(A B + D0 + D1)", group("fused")},
      {"Bias and FastGelu", group("bias")},
      {"FP8, precise", group("precise")},
      {"FP8, fast", group("fast")},
      {"FP8, block scales", group("blocks")},
      {"MXFP8", group("mxfp8")},
      {"MXFP4", group("mxfp4")},
      {"MXFP8, 16 rows", group("mxfp8_16_rows")},
      {"MXFP4, 16 rows", group("mxfp4_16_rows")},
      {"MX, 128 and 256 rows", group("few_rows")},
      {"bf16, 1 and 16 columns", group("few_columns")},
      {"LLM, up to 128 tokens",
       [=](const Row& row) { return row.group == "llm" && tokens(row) <= 128; }},
      {"LLM from 512 tokens, BERT in fp16",
       [=](const Row& row) {
         return row.group == "llm" ? tokens(row) >= 512 : row.group == "bert" && is_fp16(row);
       }},
      {"ResNet-50 in fp16",
       [=](const Row& row) { return row.group == "resnet50" && is_fp16(row); }},
      {"fp16, unaligned", group("unaligned")},
      {"fp32, exact", group("fp32")},
      {"fp32 as split bf16", group("split_bf16")},
      {"fp32 as tf32", group("tf32")},
      {"All of ResNet-50", group("resnet50")},
      {"All of BERT", group("bert")},
      {"All of LLM", group("llm")},
  };
}

}  // namespace wavetile::bench
