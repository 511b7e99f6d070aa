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
  [[maybe_unused]] const auto describe = [&]<class D>(GlobalMatrix& matrix, const D& d) {
    if (status.ok()) status = DSubtile<D, C::subtile_columns>::describe(matrix, d, problem);
  };
  (describe(parameters.ds[Is], get<Is>(problem.ds)), ...);
  return status;
}

template <class Operand>
ScaleMatrix scale_matrix([[maybe_unused]] const Operand& operand, Index rows, Index k) {
  BlockScales grid;  // NOLINT(misc-const-correctness): it is set where there are any
  if constexpr (Operand::scaling != Scaling::none) grid = operand.scales;
  const Index blocks = ceil_div(k, scale_depth(Operand::scaling));
  const int run = common_alignment(8, grid.data, grid.row_stride, grid.batch_stride, blocks);
  return {grid, rows, blocks, grid.k_stride == 1 ? run : 1};
}

template <class C>
Status encode_all_maps(ParametersOf<C>& parameters, const typename C::Problem& problem,
                       const HopperPlan& plan) {
  using Problem = typename C::Problem;
  Status status;
  if (Problem::group_axis == Axis::none) {
    const TileGrid& grid = plan.tiling.plan.grid;
    parameters.a.mark_if_streamed(grid.columns, problem.batches,
                                  bytes_of<typename C::TileA::Element>);
    parameters.b.mark_if_streamed(grid.rows, problem.batches, bytes_of<typename C::TileB::Element>);
  }
  // A map could not stop at the end of a group.
  if (Problem::group_axis != Axis::k) {
    const bool rounds = plan.policy.math == Math::tf32;
    const Shape& tile = plan.policy.tile;
    status = encode_operand_maps<typename C::TileA, C::A::major>(parameters.a, tile.m, rounds);
    if (!status.ok()) return status;
    status = encode_operand_maps<typename C::TileB, C::B::major>(parameters.b, tile.n, rounds);
  }
  // TMA clips stores in units of 16 bytes, and would overwrite the padding after other rows.
  if (status.ok() && !C::is_direct &&
      parameters.e.length * bytes_of<typename Problem::Output> % chunk_bytes == 0) {
    if constexpr (C::narrows) {
      status = encode_maps<typename C::SubtileE>(parameters.e, plan.width, C::subtile_columns);
    } else {
      status = encode_map<typename C::SubtileE>(parameters.e);
    }
    parameters.e.mark_if_too_large_to_keep(bytes_of<typename Problem::Output>);
  }
  return status.ok() ? describe_ds<C>(parameters, problem, Indices<Problem::d_count>{}) : status;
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

template <class Choice, class Problem, class Op>
Status launch(const Problem& problem, const Op& op, const HopperPlan& plan, const Device& device,
              void* workspace, Stream stream) {
  Carver carver(workspace);
  Prepasses prepasses(stream);
  const auto prepared = prepare(Choice{}, problem, carver, prepasses);
  using Prepared = std::remove_const_t<decltype(prepared)>;
  Sources sources(prepared, plan.policy);
  sources.move_to_workspace(Prepared::traits, plan, carver);
  prepasses.batches = 1;
  prepasses.for_each(sources.repack.count(), sources.repack);
  Status status = runtime::status_of(prepasses.finish(), "gemm");
  if (!status.ok()) return status;

  using C = Config<Choice, Problem, Prepared, is_transposing<Choice>>;
  static_assert(sizeof(SharedMemory<C>) <= shared_capacity, "shared_budget left too little room");
  static_assert(!is_widening<Choice> || C::can_split == C::can_add_in_cluster,
                "its rates assume that");
  ParametersOf<C> parameters{
      {sources.a},
      {sources.b},
      {global_matrix(prepared.e, prepared.m, prepared.n, prepared.batches, !C::transposes_e)},
      {},
      scale_matrix(prepared.a, prepared.m, prepared.k),
      scale_matrix(prepared.b, prepared.n, prepared.k),
      prepared.e.amax,
      {plan.tiling_for(prepared.order, plan.tiling.plan.workers), prepared.order, plan.team,
       plan.adds_in_cluster ? static_cast<int>(plan.split.run_shares) : 1, plan.policy.tile.n,
       Stages<C>::count(plan.policy.tile.n)},
      plan.take_partial_sums(carver),
      {problem.a, problem.b}};
  status = encode_all_maps<C>(parameters, prepared, plan);
  if (!status.ok()) return status;

  thread_local Array<Launcher, max_devices> launchers{};
  void* arguments[] = {&parameters, const_cast<Op*>(&op)};
  const auto& grid = parameters.grid;
  const auto [rows, columns] = plan.team;
  const dim3 blocks(grid.tiling.plan.workers, rows, columns);
  const dim3 cluster(grid.sharers_of_k, rows, columns);
  const runtime::EarlyLaunch how(blocks, C::threads, stream, sizeof(SharedMemory<C>), cluster);
  status = launchers[device.ordinal % max_devices].launch(
      reinterpret_cast<const void*>(&gemm_kernel<C, Op>), arguments, how);
  if (!status.ok()) return status;
  return add_partial_sums(problem, op, plan, parameters.partial_sums, stream);
}

}  // namespace wavetile::detail::sm90
