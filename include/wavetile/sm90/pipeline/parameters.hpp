// What a Hopper kernel is told at launch.
#pragma once

#include <type_traits>
#include <wavetile/sm90/pipeline/schedule.hpp>
#include <wavetile/sm90/source/scale_reader.hpp>
#include <wavetile/sm90/source/tensor_map.hpp>
#include <wavetile/sm90/warp/config.hpp>

namespace wavetile::detail::sm90 {

/// A or B, as it is loaded. Either all of its branches have maps, or none has.
template <int Branches, bool HasZeros>
struct LoadedOperand {
  Array<EdgedMatrix, Branches> matrices;
  Array<ScaleMatrix, Branches> scales;
  Branching branching;
  RowIndex index;
  std::conditional_t<HasZeros, Array<ScaleMatrix, Branches>, NoScales> zeros{};

  [[nodiscard]] WAVETILE_HOST_DEVICE bool has_maps() const { return matrices[0].has_map(); }
};

template <class Operand>
using LoadedAs = LoadedOperand<branches_of<Operand>, has_zeros(Operand::scaling)>;

template <class LoadedA, class LoadedB, int DCount, class Order, class Operands, class Outputs,
          class MatrixE>
struct Parameters {
  struct NoDs {};

  LoadedA a;
  LoadedB b;
  /// For each output that TMA may store.
  Array<MatrixE, OutputList<Outputs>::count> e;
  std::conditional_t<DCount == 0, NoDs, Array<DMatrix, DCount>> ds;
  Outputs outputs;
  Grid<Order> grid;
  PartialSums partial_sums;
  Operands given;
};

template <class C>
using ParametersOf =
    Parameters<LoadedAs<typename C::A>, LoadedAs<typename C::B>, C::d_count,
               typename C::Problem::Order, typename C::Operands, decltype(C::Problem::outputs),
               std::conditional_t<C::narrows, EdgedMatrix, GlobalMatrix>>;

}  // namespace wavetile::detail::sm90
