// A sweep's jobs, for the instances of a registry on this machine's device.
#pragma once

#include <iostream>
#include <wavetile/registry.hpp>

#include "../harness/check.hpp"
#include "sweep.hpp"

namespace wavetile::bench {

inline std::vector<Job> jobs_of(const SweepOptions& options, const Registry& registry) {
  std::vector<InstanceSpec> specs;
  for (const Instance& instance : registry.instances())
    specs.push_back(detail::InstanceAccess::spec(instance));
  std::vector<Job> jobs = plan_sweep(options, specs, current_device().arch);
  const auto is_long = [](const Job& job) { return job.problem.flops() > 0x1p33; };
  if (is_simulator && std::ranges::any_of(jobs, is_long)) {
    std::cerr
        << "With no GPU these sizes run on the simulator, where each instance may take minutes.\n";
  }
  return jobs;
}

}  // namespace wavetile::bench
