// A list of problems: each is checked and planned as it would be alone, and one kernel runs all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>
#include <wavetile/dispatch/plain_views.hpp>
#include <wavetile/problem/check_list.hpp>
#include <wavetile/problem/dynamic_view.hpp>
#include <wavetile/problem/stand_ins.hpp>
#include <wavetile/runtime/upload.hpp>

#if WAVETILE_CUDA
#include <wavetile/sm90/list.hpp>
#else
#include <wavetile/gfx9/list.hpp>
#endif

namespace wavetile {

/// The arguments of one `gemm`, as `listed` returns them.
template <class A, class B, class E, class Fused = Fusion<MultiDAdd>>
struct Listed {
  A a;
  B b;
  E e;
  Fused fusion{};
};

namespace detail {

/// Unless it `Launches`, it only finds the workspace that they need.
template <bool Launches, class Problem, class Op>
class ProblemList {
 public:
  static constexpr bool splits_policies = false;

  ProblemList(const Options& options, std::size_t& bytes) : options_(options), bytes_(bytes) {}

  void add(std::size_t number, const Problem& problem, const Op& op) {
    if (is_empty(problem)) {
      empty_.push_back(problem);
      return;
    }
    problems_.push_back(problem);
    problems_.back().is_batch_invariant = options_.batch_invariant;
    members_.push_back({number, op});
  }

  /// The kernel is chosen for all the work, as if it were copies of the largest problem.
  [[nodiscard]] Problem typical() const {
    const auto work_of = [](const Problem& problem) {
      return static_cast<double>(problem.m) * static_cast<double>(problem.n) *
             static_cast<double>(problem.k + 1);
    };
    double total = 0;
    for (const Problem& problem : problems_)
      total += work_of(problem) * static_cast<double>(problem.batches);
    Problem largest = *std::ranges::max_element(problems_, {}, work_of);
    largest.batches = static_cast<Index>(total / work_of(largest));
    return largest;
  }

  [[nodiscard]] bool has_work() const { return !problems_.empty(); }

  template <class Picker>
  [[nodiscard]] Status go(const Problem& typical, const Op& /*op*/, Turn /*turn*/) const {
    Device device;
    if (Status status = find_device(device); !status.ok()) return status;
    return Picker::pick(typical, device, 1,
                        [&]<class Choice>(Choice, const KernelFacts& /*facts*/,
                                          const Plan& /*plan*/) { return run<Choice>(device); });
  }

  [[nodiscard]] Status clear_each_amax() const {
    Status status;
    for (const auto* some : {&problems_, &empty_}) {
      for (const Problem& problem : *some) {
        if (Launches && status.ok()) status = clear_amax(problem, options_.stream);
      }
    }
    return status;
  }

 private:
  template <class Choice>
  [[nodiscard]] Status run(const Device& device) const {
    using Own = backend::ListKernel<Choice, Problem, Op>;
    const Own kernel(problems_, device);
    std::vector<decltype(backend::plan<Choice>(problems_[0], {}, {}, device))> plans;
    Carver measured(nullptr);
    measured.take(std::ssize(problems_) * bytes_of<typename Own::Entry>);
    Index jobs = 0;
    for (std::size_t i = 0; i < problems_.size(); ++i) {
      const Status status = check_kernel<Choice>(kernel.facts(), problems_[i], device);
      if (!status.ok()) return of_problem(members_[i].number, status);
      plans.push_back(backend::plan<Choice>(problems_[i], kernel.facts().policy, {}, device));
      measured.take(static_cast<Index>(plans.back().workspace_bytes));
      jobs += plans.back().jobs;
    }
    bytes_ = measured.bytes();
    Status status = check_jobs(jobs);  // NOLINT(misc-const-correctness): a launch sets it
    if constexpr (Launches) {
      WorkspaceLease lease(options_.stream);
      if (status.ok()) status = lease.acquire(bytes_, options_.workspace);
      if (status.ok()) status = clear_each_amax();
      if (status.ok()) status = launch(kernel, plans, Carver(lease.pointer()), device);
    }
    return status;
  }

  template <class Own, class Plans>
  [[nodiscard]] Status launch(const Own& kernel, const Plans& plans, Carver workspace,
                              const Device& device) const {
    using Entry = typename Own::Entry;
    void* const table = workspace.take(std::ssize(problems_) * bytes_of<Entry>);
    std::vector<Entry> entries;
    std::uint32_t workers = 0;
    Status status;
    for (std::size_t i = 0; i < problems_.size() && status.ok(); ++i) {
      Problem problem = problems_[i];
      problem.order.first_worker = workers;
      status = Own::prepare(problem, plans[i],
                            workspace.take(static_cast<Index>(plans[i].workspace_bytes)),
                            options_.stream, [&](const auto& parameters) {
                              entries.push_back({workers, parameters, members_[i].op});
                              return Status{};
                            });
      workers += plans[i].tiling.plan.workers;
    }
    if (status.ok())
      status = upload(table, entries.data(), entries.size() * sizeof(Entry), options_.stream);
    if (!status.ok()) return status;
    return kernel.launch({static_cast<const unsigned char*>(table), sizeof(Entry),
                          static_cast<std::uint32_t>(entries.size()), workers},
                         device, options_.stream);
  }

  struct Member {
    /// Its place in the caller's list.
    std::size_t number;
    Op op;
  };

  const Options& options_;
  std::size_t& bytes_;
  std::vector<Problem> problems_;
  std::vector<Member> members_;
  std::vector<Problem> empty_;
};

template <class A, class B, class E, class Op, class... Ds>
constexpr bool require_listed() {
  using All = Tuple<A, B, E, Ds...>;
  constexpr bool are_plain = !has_dynamic_layout<All> && pointer_batches_in<All> == 0;
  static_assert(are_plain,
                "wavetile: gemm_list takes no pointer_batch, and no view made by matrix");
  if constexpr (!are_plain) {
  } else if constexpr (!require_operands<Axis::none, A, B>()) {
  } else if constexpr (require_store<AllTiles, A, B, E, Op, Ds...>()) {
    constexpr bool is_one_launch = !ProblemOf<A, B, E, Ds...>::has_sums &&
                                   !ProblemOf<A, B, E, Ds...>::has_index &&
                                   !is_source_view<ValuesOf<A>> && !is_source_view<ValuesOf<B>>;
    static_assert(is_one_launch,
                  "wavetile: gemm_list takes no operand source, gathered, scattered or sums");
    return is_one_launch;
  }
  return false;
}

template <class List>
auto span_of(const List& list) {
  return std::span<const std::remove_cvref_t<decltype(*std::data(list))>>(std::data(list),
                                                                          std::size(list));
}

/// Sets `bytes` to the workspace that the list needs, and if it `Launches`, does that.
template <auto How, bool Launches, class A, class GivenB, class E, class Op, class... Ds>
Status run_list(std::span<const Listed<A, GivenB, E, Fusion<Op, Ds...>>> all,
                const Options& options, [[maybe_unused]] std::size_t& bytes) {
  using B = AsStored<GivenB>;
  if constexpr (require_listed<A, B, E, Op, Ds...>()) {
    static constexpr Layout layout = orientation_of<A, B, E, Ds...>();
    const auto problem_of = [](Reads reads, const auto&... views) {
      return with_bands<is_prepacked_view<GivenB>, layout>(
          make_problem(reads, ListedTiles{}, views...));
    };
    if (options.split_k != 0 && options.split_k != 1) {
      return failure(StatusCode::invalid_option, "split_k: ", options.split_k,
                     " must be 0 or 1 for a list");
    }
    using Problem = decltype(problem_of(Reads{}, A{}, B{}, E{}, Ds{}...));
    ProblemList<Launches, Problem, Op> list(options, bytes);
    ListedViews<Problem> views;
    for (std::size_t i = 0; i < all.size(); ++i) {
      const auto& own = all[i];
      const B& b = as_stored(own.b);
      const Status status = unpack(own.fusion.ds, [&](const Ds&... ds) {
        Status checked = check_for(Checking{options, Launches}, AllTiles{}, own.a, b, own.e,
                                   own.fusion.op, ds...);
        if (!checked.ok()) return checked;
        if (Launches) views.add(i, ViewList(own.a, b, own.e, ds...).list());
        list.add(i, problem_of(reads_of(own.fusion.op), own.a, b, own.e, ds...), own.fusion.op);
        return checked;
      });
      if (!status.ok()) return of_problem(i, status);
    }
    if (Status status = views.check(); !status.ok()) return status;
    if (!list.has_work()) return list.clear_each_amax();
    return go_on<Pipelined<How>, layout>(list, list.typical(), all[0].fusion.op);
  }
  return {};
}

}  // namespace detail
}  // namespace wavetile
