// Times Wavetile and a rival in turns.
#pragma once

#include <benchmark/benchmark.h>

#include <chrono>
#include <vector>

#include "harness/operands.hpp"

namespace wavetile::bench {

/// The medians of both, in seconds. That of an absent rival is 0.
struct Times {
  double ours;
  double theirs;
};

/// Each side runs one round, and returns its seconds.
template <class Ours, class Theirs>
Times alternate(benchmark::State& state, Ours ours, Theirs theirs) {
  // A GPU's clock takes some 50 ms to settle under a new load, and a median across that is luck.
  constexpr std::chrono::milliseconds warm_up{80};
  const auto start = std::chrono::steady_clock::now();
  while (std::chrono::steady_clock::now() - start < warm_up) {
    ours();
    theirs();
  }
  std::vector<double> our_seconds;
  std::vector<double> their_seconds;
  for ([[maybe_unused]] auto round : state) {
    our_seconds.push_back(ours());
    state.SetIterationTime(our_seconds.back());
    their_seconds.push_back(theirs());
  }
  return {median(our_seconds), median(their_seconds)};
}

inline Times alternate(benchmark::State& state, Stopwatch& ours, Stopwatch* theirs) {
  const Times times = alternate(
      state, [&] { return ours.seconds(); },
      [&] { return theirs != nullptr ? theirs->seconds() : 0; });
  require(ours.status());
  if (theirs != nullptr) require(theirs->status());
  return times;
}

/// `quantize` from bf16 to the type of the problem's A, beside a copy of as many bytes.
Times time_quantize(benchmark::State& state, const Case& problem);

}  // namespace wavetile::bench
