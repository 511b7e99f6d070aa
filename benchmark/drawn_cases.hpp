// The problems that a seed draws, and their lines in the summary.
#pragma once

#include "cases.hpp"
#include "harness/drawn_sizes.hpp"

namespace wavetile::bench {

inline std::vector<Row> drawn_rows(std::uint64_t seed) {
  Draws draws(seed);
  std::vector<Row> rows;
  const auto add = [&](const char* group, const char* instance, int count, Index least_tokens,
                       Index most_tokens, Rival rival = Rival::vendor) {
    for (int i = 0; i < count; ++i)
      add_rows(rows, group, instance, {draws.projection(least_tokens, most_tokens)}, rival);
  };
  add("few_tokens", "bf16_rcr_default", 32, 1, 63);
  add("some_tokens", "bf16_rcr_default", 64, 64, 2048);
  add("many_tokens", "bf16_rcr_default", 16, 2049, 16384);
  for (int i = 0; i < 8; ++i) {
    const auto [tokens, n, k, batch] = draws.projection(2049, 16384);
    add_rows(rows, "input_gradient", "bf16_rrr_default", {{tokens, k, n}});
    add_rows(rows, "weight_gradient", "bf16_crr_default", {{n, k, tokens}});
  }
  add("blocks", "blockfp8-squarefp8-bf16_rcr_default", 24, 1, 4096);
  for (const Index extent : {16, 24, 32, 48, 64, 96, 128}) {
    for (const char* instance : {"bf16_rcr_default", "bf16_rrr_default"}) {
      const Index count = draws.log_uniform(1 << 20, 1 << 25) / (extent * extent);
      add_rows(rows, "batches", instance, {{extent, extent, extent, count}});
    }
  }
  add("choice", "bf16_rcr_default", 24, 1, 4096, Rival::best_instance);
  add("no_workspace", "bf16_rcr_default", 4, 1, 256, Rival::own_workspace);
  add("no_workspace", "mxfp8-bf16_rcr_default", 4, 1, 4096, Rival::own_workspace);
  for (const char* type : {"mxfp8", "mxfp4", "blockfp8", "squarefp8", "linefp8"}) {
    for (const Index batch : {1, 1, 1, 1, 8, 8}) {
      const Size size = draws.projection(512, 16384);
      // Smaller ones take little longer than their launch.
      const char* group = size.m * size.k >= 1 << 24 ? "quantize" : "quantize_little";
      add_rows(rows, group, std::string(type) + "-bf16_rcr_default",
               {{size.m / batch, 1, size.k, batch}}, Rival::copy);
    }
  }
  return rows;
}

inline std::vector<Line> drawn_lines() {
  return {
      {"bf16, 1 to 63 tokens", group("few_tokens")},
      {"bf16, 64 to 2048 tokens", group("some_tokens")},
      {"bf16, 2049 to 16384 tokens", group("many_tokens")},
      {"The same, gradient of the input", group("input_gradient")},
      {"The same, gradient of the weights", group("weight_gradient")},
      {"Block-scaled FP8, 1 to 4096 tokens", group("blocks")},
      {"Batches of small matrices", group("batches")},
      {"The library's choice, against our best instance", group("choice")},
      {"No workspace, against one's own", group("no_workspace")},
      {"quantize, against a copy", [](const Row& row) { return row.rival == Rival::copy; }},
      {"Of those, from 2^24 elements", group("quantize")},
      {"With fewer", group("quantize_little")},
  };
}

}  // namespace wavetile::bench
