// Ranking the kernels can take longer than a launch, and programs repeat their sizes.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <wavetile/tile_order/cost_model.hpp>
#include <wavetile/tile_order/kernel_facts.hpp>

namespace wavetile::detail {

/// All that the cost model's answer depends on.
struct Question {
  const KernelFacts* kernels[7]{};
  Index m = 0;
  Index n = 0;
  Index k = 0;
  Index batches = 0;
  int device = 0;
  int compute_units = 0;
  int split_k = 0;
  bool shares_a = false;
  bool shares_b = false;

  bool operator==(const Question&) const = default;
};

struct RecentChoice {
  Question question{};
  int kernel = 0;
  Plan plan{};
};

/// The place where this thread keeps the answer, or else an older one.
inline RecentChoice& recent_choice(const Question& question) {
  constexpr int place_bits = 7;
  thread_local Array<RecentChoice, 1 << place_bits> recent{};
  auto key = reinterpret_cast<std::uint64_t>(question.kernels[0]);
  for (const Index extent : {question.m, question.n, question.k})
    key = key * 65599 + static_cast<std::uint64_t>(extent);
  return recent[cache_place(key, place_bits)];
}

}  // namespace wavetile::detail
