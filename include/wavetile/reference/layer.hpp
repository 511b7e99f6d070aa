// What a layer of experts must compute. Its hidden values are rounded, so where one may round
// either way, all that follows from it is in doubt by that much.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>
#include <wavetile/moe.hpp>
#include <wavetile/reference/outputs.hpp>

namespace wavetile::reference::detail {

/// The slots, sorted as by `route`.
struct Routing {
  std::vector<Index> sizes;
  std::vector<Index> tokens;  ///< Of each place in the order.
  std::vector<Index> places;  ///< Of each slot, or -1.
  std::vector<Index> ids;

  /// A wrong id throws.
  Routing(const wavetile::detail::experts::AnyIds& given, Index experts) : sizes(experts) {
    const Index span = given.slots() == 0 ? 0 : (given.tokens - 1) * given.ld + given.top_k;
    const std::vector<Index> all = download_integers(given.data, span, given.bytes_each);
    std::vector<Index> order;
    for (Index slot = 0; slot < given.slots(); ++slot) {
      const Index id = ids.emplace_back(all[slot / given.top_k * given.ld + slot % given.top_k]);
      if (id < -1 || id >= experts) {
        throw std::runtime_error(concat("ids: (", slot / given.top_k, ", ", slot % given.top_k,
                                        ") is ", id, ", but must be from -1 to ", experts - 1));
      }
      if (id < 0) continue;
      ++sizes[id];
      order.push_back(slot);
    }
    std::ranges::sort(order, {}, [&](Index slot) { return std::pair(ids[slot], slot); });
    places.assign(ids.size(), -1);
    for (const Index slot : order) {
      places[slot] = static_cast<Index>(tokens.size());
      tokens.push_back(slot / given.top_k);
    }
  }
};

/// What the estimate may be rounded to, once it is divided by a scale within `scales`.
inline Estimate rounded_to(ElementType type, Estimate x, Interval scales = {1, 1}) {
  const double error = x.error < HUGE_VAL ? x.error + ulp * std::fabs(x.value) : 0;
  const auto round = [&](double value) -> double {
    return wavetile::detail::visit_type(
        type, [&]<class T>(T) { return static_cast<double>(nearest<T>(value)); });
  };
  const double lower = x.value - error;
  const double upper = x.value + error;
  const double least = round(std::min(lower / scales.low, lower / scales.high));
  const double most = round(std::max(upper / scales.low, upper / scales.high));
  const double low = std::min(least * scales.low, least * scales.high);
  const double high = std::max(most * scales.low, most * scales.high);
  return low == high ? Estimate{low} : Estimate{(low + high) / 2, (high - low) / 2};
}

/// The second product's A, and in the same units how far each element may be from that.
struct HostHidden {
  HostOperand middle;
  HostOperand doubt;

  /// `calibrated` has each expert's scale, unless `traits` name others.
  HostHidden(const Expected& first, const wavetile::detail::OperandTraits& traits, ScaleRule rule,
             const HostMatrix<double>& calibrated)
      : middle{{first.call.e.rows, first.call.e.columns}}, doubt{middle} {
    using wavetile::detail::Scaling;
    const bool is_chosen = traits.scaling != Scaling::none;
    const int width = scale_depth(traits.scaling);
    middle.blocks = {middle.values.rows(),
                     wavetile::detail::ceil_div(middle.values.columns(), width)};
    middle.block_columns = doubt.block_columns = width;
    for (const ExpectedPart& expected : first.outputs[0]) {
      const double given = calibrated(0, 0, expected.part().matrix);
      for_each_block(expected, width, 1, [&](Index row, Span columns, const AmaxBound& amax) {
        const Interval scales =
            is_chosen ? scale_range(amax, traits.type, scale_type(traits.scaling), rule)
                      : Interval{given, given};
        middle.blocks(row, columns.begin / width) = scales.high;
        for (Index column = columns.begin; column < columns.end; ++column) {
          const Estimate value = rounded_to(traits.type, expected(row, column), scales);
          middle.values(row, column) = value.value / scales.high;
          doubt.values(row, column) = value.error / std::fabs(scales.high);
        }
      });
    }
    doubt.blocks = middle.blocks;
  }
};

/// The most that each product of `doubt` and `down` can be.
inline HostMatrix<double> doubts_of(HostOperand doubt, HostOperand down, const HostCall& call) {
  for (auto* matrix : {&doubt.blocks, &down.values, &down.blocks, &down.factors}) {
    for (double& value : *matrix) value = std::fabs(value);
  }
  HostMatrix<double> doubts(call.e.rows, call.e.columns);
  for (const Part& part : call.parts) {
    const HostMatrix<Estimate> sums = multiply(doubt, down, part, call.arithmetic);
    for (Index row = 0; row < sums.rows(); ++row) {
      for (Index column = 0; column < sums.columns(); ++column) {
        const Estimate sum = sums(row, column);
        doubts(part.rows.begin + row, column) =
            (sum.value + sum.error) * down.factors(0, column, part.matrix);
      }
    }
  }
  return doubts;
}

/// Weights and adds up each token's rows, and compares that with y.
inline Verdict verdict_on_layer(const wavetile::detail::experts::AnyLayer& layer,
                                const Routing& routing, const std::vector<ExpectedPart>& rows) {
  const HostMatrix<double> weights = download(layer.weights);
  const HostMatrix<double> addend = download(layer.addend, layer.addend.is_in_memory);
  const HostMatrix<double> y = download(layer.y);
  const ElementType row_type = is_wide(layer.y.type) ? layer.y.type : ElementType::fp32;
  Findings findings;
  for (Index token = 0; token < y.rows(); ++token) {
    for (Index column = 0; column < y.columns(); ++column) {
      Estimate sum;
      for (Index choice = 0; choice < layer.ids.top_k; ++choice) {
        const Index slot = token * layer.ids.top_k + choice;
        if (routing.ids[slot] < 0) continue;
        const Estimate row =
            rounded_to(row_type, rows[routing.ids[slot]](routing.places[slot], column));
        const Estimate term = times(row, weights(token, choice));
        sum = plus({sum.value, sum.error + term.error}, term.value);
      }
      sum = plus(sum, addend(token, column));
      findings.note(accepts_as(layer.y.type, sum, y(token, column)), [&] {
        return mismatch(concat("y(", token, ", ", column, ")"), 1, 0, y(token, column), sum);
      });
    }
  }
  return findings.verdict();
}

template <class X, class Ids, class Weights, class Up, class Down, class Y, class First,
          class Second, class Hidden>
Verdict verify_layer(Math math, const X& x, const Ids& ids, const Weights& weights, const Up& up,
                     const Down& down, const Y& y, const First& first, const Second& second,
                     const Hidden& hidden) {
  namespace wt = wavetile::detail;
  const wt::experts::AnyLayer layer = wt::any_layer(x, ids, weights, up, down, y);
  throw_on_failure(wt::experts::check_geometry(layer));
  throw_on_failure(wt::experts::check_layer(layer, first, second, hidden, {}, nullptr));
  const auto arithmetic_for = [&](const wt::OperandTraits& a, const wt::AnyScaled& b) {
    return arithmetic_on_device({a, traits_of(b)}, math);
  };
  const Arithmetic first_arithmetic = arithmetic_for(traits_of(layer.x), layer.up.matrix);
  wait_for_device();
  const Routing routing(layer.ids, layer.experts());
  const auto slots = static_cast<Index>(routing.tokens.size());
  const auto call_of = [&](HostOperand a, const AnyArgument& b, const Arithmetic& arithmetic) {
    const Extents extents{slots, b.nominal().columns, b.nominal().rows};
    return HostCall{
        wt::view_without_memory(ElementType::fp32, Layout::row_major, slots, extents.n, 1),
        share(std::move(a)), download_branches(b, extents.n, true),
        parts_of_groups(extents, Axis::m, routing.sizes), arithmetic};
  };

  ScaleRule rule{};                        // NOLINT(misc-const-correctness): one of the two is set
  HostMatrix<double> calibrated(1, 1, 1);  // NOLINT(misc-const-correctness)
  if constexpr (wt::experts::is_calibrated<Hidden>) {
    calibrated = download(wt::any_view(hidden, 1, 1));
  } else {
    rule = hidden;
  }
  const wt::OperandTraits traits{.type = layer.x.values.type,
                                 .scaling = wt::experts::hidden_scaling<X, Hidden>()};
  const HostHidden values(expected_of<wt::is_gated_view<Up>>(
                              call_of(gathered_rows(download(layer.x, true), routing.tokens),
                                      layer.up, first_arithmetic),
                              1, first),
                          traits, rule, calibrated);

  HostCall call =
      call_of(values.middle, {.matrix = layer.down}, arithmetic_for(traits, layer.down));
  call.doubts = std::make_shared<HostMatrix<double>>(doubts_of(values.doubt, *call.b[0], call));
  return verdict_on_layer(layer, routing,
                          expected_of<false>(std::move(call), 1, second).outputs[0]);
}

}  // namespace wavetile::reference::detail
