// A and B as the Hopper kernel loads them: where they lie, or repacked in the workspace.
#pragma once

#include <wavetile/sm90/pipeline/parameters.hpp>
#include <wavetile/sm90/source/repack.hpp>
#include <wavetile/tile_order/launch_plan.hpp>

namespace wavetile::detail::sm90 {

struct HopperPlan : LaunchPlan {
  bool repacks_a = false;
  bool repacks_b = false;
};

inline ScaleMatrix scale_matrix(const BlockScales& grid, Scaling scaling, Index rows, Index k) {
  const Index blocks = ceil_div(k, scale_depth(scaling));
  const int run = common_alignment(8, grid.data, grid.row_stride, grid.batch_stride, blocks);
  return {grid, rows, blocks, grid.k_stride == 1 ? run : 1};
}

inline ScaleMatrix zero_matrix(GroupZeros zeros, Scaling scaling, Index rows, Index k) {
  const Index first_bit = zeros.first * bit_width(scale_type(zeros_of(scaling)));
  zeros.data = static_cast<const char*>(zeros.data) + (zeros.data == nullptr ? 0 : first_bit / 8);
  ScaleMatrix matrix = scale_matrix(zeros, scaling, rows, k);
  matrix.first_bit = static_cast<int>(first_bit % 8);
  return matrix;
}

/// An operand with so many rows of `results`, and no maps yet.
template <class Operand>
auto loaded_operand(const Operand& operand, Index results, const ProblemShape& problem, Math math) {
  constexpr int branches = branches_of<Operand>;
  LoadedAs<Operand> loaded{{}, {}, branching_of(operand), {}};
  if constexpr (is_indexed<Operand>) loaded.index = operand.index;
  for (int i = 0; i < branches; ++i) {
    const MatrixOf<Operand>& matrix = branch_of(operand, i);
    const Index rows = stored_rows(operand, i, results);
    loaded.matrices[i] = {global_matrix(matrix, rows, problem.k, problem.batches, math)};
    if constexpr (Operand::scaling != Scaling::none)
      loaded.scales[i] = scale_matrix(matrix.scales, Operand::scaling, rows, problem.k);
    if constexpr (has_zeros(Operand::scaling))
      loaded.zeros[i] = zero_matrix(matrix.zeros, Operand::scaling, rows, problem.k);
  }
  // A stage says only once how its words of scales begin.
  const auto agree = [](Array<ScaleMatrix, branches>& all) {
    for (ScaleMatrix& scales : all.items) scales.run = min(all[0].run, all[branches - 1].run);
  };
  agree(loaded.scales);
  if constexpr (has_zeros(Operand::scaling)) agree(loaded.zeros);
  return loaded;
}

/// Whether `holds(matrix)` for any branch.
template <int Branches, bool HasZeros, class Predicate>
bool any_of(const LoadedOperand<Branches, HasZeros>& operand, Predicate holds) {
  return holds(operand.matrices[0]) || (Branches > 1 && holds(operand.matrices[Branches - 1]));
}

/// A and B of a prepared problem, as the kernel loads them.
template <class Problem>
struct Sources {
  static constexpr int branches_a = branches_of<typename Problem::A>;
  static constexpr int branches_b = branches_of<typename Problem::B>;
  static constexpr ProblemTraits traits = Problem::traits;

  LoadedAs<typename Problem::A> a;
  LoadedAs<typename Problem::B> b;
  RepackAll<branches_a + branches_b> repack{};

  Sources(const Problem& prepared, const Policy& policy)
      : a(loaded_operand(prepared.a, prepared.m, prepared, policy.math)),
        b(loaded_operand(prepared.b, prepared.n, prepared, policy.math)) {}

  void plan_repacking(HopperPlan& plan, Index k, const Device& device) const {
    const Shape& tile = plan.policy.tile;
    const auto tiles = static_cast<float>(plan.jobs - plan.split.shares() + plan.split.tiles);
    const float tiles_per_block =
        tiles / static_cast<float>(min<Index>(plan.jobs, device.compute_units / plan.team.size()));
    const auto is_due = [&](const auto& loaded, int rows, const OperandTraits& operand) {
      const auto bytes = static_cast<float>(bytes_in(round_up(k, tile.k) * rows, operand.type));
      const int size = size_of(operand.type);
      return any_of(loaded, [&](const GlobalMatrix& matrix) {
        return operand.is_indexed ? !can_gather_from(matrix, size)
                                  : repacking_pays(matrix, size, tiles_per_block * bytes,
                                                   loading_warps(traits), plan, device);
      });
    };
    plan.repacks_a = is_due(a, tile.m, traits.a);
    plan.repacks_b = is_due(b, tile.n, traits.b);
  }

  void move_to_workspace(const HopperPlan& plan, Carver& workspace) {
    for (int i = 0; i < branches_a && plan.repacks_a; ++i)
      repack.each[i] = Repack::of(a.matrices[i], size_of(traits.a.type), workspace);
    for (int i = 0; i < branches_b && plan.repacks_b; ++i)
      repack.each[branches_a + i] = Repack::of(b.matrices[i], size_of(traits.b.type), workspace);
  }
};

template <class Loaded>
bool takes_maps(const Loaded& loaded, const OperandTraits& operand) {
  return !operand.is_indexed && !any_of(loaded, [&](const GlobalMatrix& matrix) {
    return !tma_can_address(matrix, size_of(operand.type));
  });
}

}  // namespace wavetile::detail::sm90
