// Launches a planned problem on Hopper.
#pragma once

#include <wavetile/epilogue/reduce.hpp>
#include <wavetile/runtime/api.hpp>
#include <wavetile/runtime/status.hpp>
#include <wavetile/sm90/kernel.hpp>
#include <wavetile/sm90/launcher.hpp>
#include <wavetile/sm90/plan.hpp>

namespace wavetile::detail::sm90 {

template <class C, int... Is>
Status describe_ds([[maybe_unused]] ParametersOf<C>& parameters,
                   [[maybe_unused]] const typename C::Problem& problem,
                   std::integer_sequence<int, Is...> /*indices*/) {
  Status status;
  [[maybe_unused]] const auto describe = [&]<class D>(DMatrix& matrix, const D& d) {
    if (status.ok()) status = DSubtile<D, C::subtile_columns>::describe(matrix, d, problem);
    if constexpr (D::is_mapped) matrix.set_map(d.map);
  };
  (describe(parameters.ds[Is], get<Is>(problem.ds)), ...);
  return status;
}

/// The workers that load the same tile of an operand. For groups that is a guess.
template <bool IsB, class C>
Index readers_of(const HopperPlan& plan, Index groups) {
  const Tiling& tiling = plan.tiling;
  if (C::Problem::group_axis != (IsB ? Axis::m : Axis::n))
    return IsB ? tiling.rows() : tiling.columns();
  // Some are twice the mean size.
  return IsB ? ceil_div(2 * tiling.m, groups * tiling.tile.m)
             : ceil_div(2 * tiling.n, groups * tiling.tile.n);
}

template <bool IsB, class C>
Status encode_maps_of(LoadedOf<IsB, C>& operand, Index batches, const HopperPlan& plan) {
  using Tile = typename OperandSteps<IsB, C>::Tile;
  constexpr OperandTraits traits = OperandOf<C, IsB>::traits;
  if (!takes_maps(operand, traits)) return {};
  const bool rounds = plan.policy.math == Math::tf32;
  const Shape tile = C::Problem::traits.results_in(plan.policy.tile);
  Status status;
  for (EdgedMatrix& matrix : operand.matrices.items) {
    if (!status.ok()) break;
    matrix.mark_if_streamed(readers_of<IsB, C>(plan, batches), batches,
                            bytes_of<typename Tile::Element>);
    if constexpr (!C::ends_inside_k) {
      status = encode_operand_maps<Tile, traits.major>(matrix, IsB ? tile.n : tile.m, rounds);
    } else if (traits.major == Major::mn &&
               !any_of(operand, [](const GlobalMatrix& each) { return each.batches > 1; })) {
      status = encode_ragged_map<Tile>(matrix, rounds);
    }
  }
  return status;
}

template <class C, class E, class Matrix>
Status describe_output([[maybe_unused]] Matrix& matrix, [[maybe_unused]] const E& e,
                       [[maybe_unused]] const ProblemShape& problem, [[maybe_unused]] int width) {
  if constexpr (E::is_matrix && !C::is_direct) {
    using T = typename E::Element;
    using Subtile = typename C::template SubtileOf<T>;
    matrix = {global_matrix(e, problem.m, problem.n, problem.batches, !C::transposes_e)};
    // TMA clips stores in units of 16 bytes, and would overwrite the padding after other rows.
    if (!tma_may_store<E> || matrix.length * bytes_of<T> % chunk_bytes != 0) return {};
    Status status;
    if constexpr (C::narrows) {
      status = encode_maps<Subtile>(matrix, width, C::subtile_columns);
    } else {
      status = encode_map<Subtile>(matrix);
    }
    matrix.mark_if_too_large_to_keep(bytes_of<T>);
    return status;
  }
  return {};
}

template <class C>
Status encode_all_maps(ParametersOf<C>& parameters, const typename C::Problem& problem,
                       const HopperPlan& plan) {
  Status status = encode_maps_of<false, C>(parameters.a, problem.batches, plan);
  if (status.ok()) status = encode_maps_of<true, C>(parameters.b, problem.batches, plan);
  [[maybe_unused]] int index = 0;
  unpack(problem.outputs, [&](const auto&... es) {
    ((status = status.ok() ? describe_output<C>(parameters.e[index++], es, problem, plan.width)
                           : status),
     ...);
  });
  return status.ok() ? describe_ds<C>(parameters, problem, Indices<C::d_count>{}) : status;
}

template <class Choice, class Problem, class Op>
  requires std::is_same_v<Choice, SmallMatrices>
Status launch(const Problem& problem, const Op& op, const HopperPlan& plan, const Device& device,
              void* /*workspace*/, Stream stream) {
  thread_local Array<Launcher, max_devices> launchers{};
  void* arguments[] = {const_cast<Problem*>(&problem), const_cast<Op*>(&op)};
  const runtime::EarlyLaunch how(plan.tiling.plan.workers, Choice::warps * warp_size, stream);
  return launchers[device.ordinal % max_devices].launch(
      reinterpret_cast<const void*>(&small_kernel<Problem, Op>), arguments, how);
}

template <class Choice, class Problem>
using ConfigOf = Config<Choice, Problem,
                        decltype(prepare(Choice{}, std::declval<const Problem&>(),
                                         std::declval<Carver&>(), std::declval<Prepasses&>())),
                        is_transposing<Choice>>;

/// Launches the pre-passes, and returns `use(parameters)` for the kernel that must follow them.
template <class Choice, class Problem, class Use>
Status with_parameters(const Problem& problem, const HopperPlan& plan, void* workspace,
                       Stream stream, Use use) {
  Carver carver(workspace);
  Prepasses prepasses(stream);
  const auto prepared = prepare(Choice{}, problem, carver, prepasses);
  Sources sources(prepared, plan.policy);
  sources.move_to_workspace(plan, carver);
  prepasses.batches = 1;
  prepasses.for_each(sources.repack.count(), sources.repack);
  Status status = runtime::status_of(prepasses.finish(), "gemm");
  if (!status.ok()) return status;

  const bool has_prepasses = carver.bytes() > 0;
  using C = ConfigOf<Choice, Problem>;
  static_assert(sizeof(SharedMemory<C>) <= shared_capacity, "shared_budget left too little room");
  static_assert(
      !is_widening<Choice> || C::can_add_in_cluster == (C::follows_plan || C::widens_experts),
      "its rates assume that");
  ParametersOf<C> parameters{
      sources.a,
      sources.b,
      {},
      {},
      prepared.outputs,
      {plan.tiling_for(prepared.order, plan.tiling.plan.workers), prepared.order, plan.team,
       plan.sharers_of_k(), plan.policy.tile.n, Stages<C>::count(plan.policy.tile.n)},
      plan.take_partial_sums(carver),
      C::operands_of(problem)};
  if constexpr (Problem::group_axis != Axis::none) {
    if (has_prepasses) parameters.grid.order.sizes.are_settled = false;
  }
  status = encode_all_maps<C>(parameters, prepared, plan);
  return status.ok() ? use(parameters) : status;
}

template <class Choice, class Problem, class Op>
Status launch(const Problem& problem, const Op& op, const HopperPlan& plan, const Device& device,
              void* workspace, Stream stream) {
  using C = ConfigOf<Choice, Problem>;
  return with_parameters<Choice>(
      problem, plan, workspace, stream, [&](ParametersOf<C>& parameters) {
        thread_local Array<Launcher, max_devices> launchers{};
        void* arguments[] = {&parameters, const_cast<Op*>(&op)};
        const auto& grid = parameters.grid;
        const auto [rows, columns] = plan.team;
        const dim3 blocks(grid.tiling.plan.workers, rows, columns);
        const dim3 cluster(grid.sharers_of_k, rows, columns);
        const runtime::EarlyLaunch how(blocks, C::threads, stream, sizeof(SharedMemory<C>),
                                       cluster);
        const Status status = launchers[device.ordinal % max_devices].launch(
            reinterpret_cast<const void*>(&gemm_kernel<C, Op>), arguments, how);
        return status.ok() ? add_partial_sums(problem, op, plan, parameters.partial_sums, stream)
                           : status;
      });
}

}  // namespace wavetile::detail::sm90
