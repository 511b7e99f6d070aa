// What a Hopper kernel is told at launch.
#pragma once

#include <type_traits>
#include <wavetile/sm90/pipeline/schedule.hpp>
#include <wavetile/sm90/source/scale_reader.hpp>
#include <wavetile/sm90/source/tensor_map.hpp>
#include <wavetile/sm90/warp/config.hpp>

namespace wavetile::detail::sm90 {

template <int DCount, class Order, class Operands, class MatrixE>
struct Parameters {
  struct NoDs {};

  EdgedMatrix a;
  EdgedMatrix b;
  MatrixE e;
  std::conditional_t<DCount == 0, NoDs, Array<GlobalMatrix, DCount>> ds;
  ScaleMatrix a_scales;
  ScaleMatrix b_scales;
  float* amax;
  Grid<Order> grid;
  PartialSums partial_sums;
  Operands given;
};

template <class C>
using ParametersOf =
    Parameters<C::Problem::d_count, typename C::Problem::Order, typename C::Operands,
               std::conditional_t<C::narrows, EdgedMatrix, GlobalMatrix>>;

}  // namespace wavetile::detail::sm90
