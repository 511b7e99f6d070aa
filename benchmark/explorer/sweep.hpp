// Pairs the problems that `profile` and `tune` are given with the instances that can serve them.
#pragma once

#include "commands.hpp"
#include "expand.hpp"

namespace wavetile::bench {

struct Job {
  std::string name;  ///< The file's name for the size, if it has one.
  Case problem;
  std::vector<std::size_t> instances;
};

inline std::string text_of(const Job& job) {
  return detail::concat(job.name, job.name.empty() ? "" : " ", text_of(job.problem.signature), " ",
                        text_of(job.problem.size));
}

/// A job for each problem and each fusion that the instances have for it. Throws if there is none.
std::vector<Job> plan_sweep(const SweepOptions& options, const std::vector<InstanceSpec>& instances,
                            Arch arch);

/// `signature` with what the options give. `letters` are the kinds of the Ds.
Signature fused(Signature signature, const FusionOptions& options, const detail::DKinds& letters);

}  // namespace wavetile::bench
