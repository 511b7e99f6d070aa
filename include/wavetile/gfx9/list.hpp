// The gfx9 kernel, for a list of problems.
#pragma once

#include <algorithm>
#include <vector>
#include <wavetile/gfx9/launch.hpp>
#include <wavetile/tile_order/listed_tiles.hpp>

namespace wavetile::detail::gfx9 {

template <class Choice, Access LoadAccess, class Problem, class Op>
__global__ __launch_bounds__((thread_count<Choice, Problem>)) void list_kernel(
    [[maybe_unused]] const ListTable table, [[maybe_unused]] std::uint32_t first_worker) {
  if constexpr (is_built<Choice, Problem>) {
    // A copy, so that no store can seem to change it.
    auto entry = table.entry_of<ListEntry<Parameters<Problem>, Op>>(first_worker + blockIdx.x);
    entry.parameters.first_worker = first_worker;
    run_workgroup<ConfigOf<Choice, Problem, this_arch, LoadAccess>, LoadAccess>(entry.parameters,
                                                                                entry.op);
  } else {
    __builtin_trap();
  }
}

/// One unaligned problem takes all to the unaligned kernel.
template <class Choice, class Problem, class Op>
class ListKernel {
 public:
  ListKernel(const std::vector<Problem>& problems, const Device& device)
      : is_wide_(std::ranges::all_of(problems,
                                     [&](const Problem& problem) {
                                       return takes_wide_kernel<Choice>(problem, device.arch);
                                     })),
        facts_(is_wide_ ? &facts_on<Choice, Problem>(device.arch)
                        : &facts_on<Unaligned<Choice>, Problem>(device.arch)) {}

  [[nodiscard]] const KernelFacts& facts() const { return *facts_; }

  using Entry = ListEntry<Parameters<Problem>, Op>;

  /// Returns `use(parameters)`.
  template <class Use>
  static Status prepare(const Problem& problem, const LaunchPlan& plan, void* /*workspace*/,
                        Stream /*stream*/, Use use) {
    return use(Parameters<Problem>{problem,
                                   plan.tiling_for(problem.order, plan.tiling.plan.workers),
                                   {},
                                   0,
                                   allows_whole_vectors(problem)});
  }

  [[nodiscard]] Status launch(const ListTable& table, const Device& /*device*/,
                              Stream stream) const {
    auto* kernel = &list_kernel<Unaligned<Choice>, Access::unaligned, Problem, Op>;
    if constexpr (has_wide_kernel<Problem>) {
      if (is_wide_) kernel = &list_kernel<Choice, Access::wide, Problem, Op>;
    }
    runtime::Error error = hipSuccess;
    for (std::uint32_t first = 0; first < table.workers && error == hipSuccess;
         first += max_workgroups) {
      error = runtime::launch(kernel, min(table.workers - first, max_workgroups),
                              wave_count(facts_->policy) * wave_size, stream, table, first);
    }
    return runtime::status_of(error, "gemm_list");
  }

 private:
  bool is_wide_;
  const KernelFacts* facts_;
};

}  // namespace wavetile::detail::gfx9
