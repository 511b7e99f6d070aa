// Compares each of a call's outputs with what it must hold.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>
#include <wavetile/reference/expected.hpp>
#include <wavetile/reference/output_check.hpp>

namespace wavetile::reference::detail {

/// Of the parts' columns, or of their rows, in any order.
inline Verdict verdict_on_sums(const std::vector<ExpectedPart>& parts, const AnyView& view,
                               const Name& name) {
  const HostMatrix<double> actual = download(view);
  const bool of_columns = view.is_row_major();
  Findings findings;
  for (const ExpectedPart& expected : parts) {
    const Part& part = expected.part();
    const Span lines = of_columns ? part.columns : part.rows;
    const Span summed = of_columns ? part.rows : part.columns;
    for (Index line = lines.begin; line < lines.end; ++line) {
      Estimate sum;
      double magnitude = 0;
      for (Index i = summed.begin; i < summed.end; ++i) {
        const Estimate term = of_columns ? expected(i, line) : expected(line, i);
        sum = {sum.value + term.value, sum.error + term.error};
        magnitude += std::fabs(term.value) + term.error;
      }
      sum.error += dot_product(0, magnitude, summed.length()).error;
      const double found = actual(line, line, part.matrix);
      findings.note(accepts(sum, static_cast<float>(found)), [&] {
        return mismatch(concat(name, "(", line, ")"), actual.count(), part.matrix, found, sum);
      });
    }
  }
  return findings.verdict();
}

/// The scales that a rule may choose for a block of results.
inline Interval scale_range(const AmaxBound& amax, ElementType type, ElementType scale,
                            ScaleRule rule) {
  namespace wt = wavetile::detail;
  const auto scale_for = [&](double magnitude) -> double {
    const auto bits = wt::magnitude_bits(static_cast<float>(magnitude));
    return scale == ElementType::e8m0 ? static_cast<float>(wt::choose_scale<e8m0>(bits, type, rule))
                                      : wt::choose_scale<float>(bits, type, rule);
  };
  const auto [low, high] = amax.range();
  // A float scale is 1 for zeros, and least for the least that is not zero.
  const double least = scale_for(low == 0 && high > 0 ? 0x1p-149 : low);
  return {least, low == 0 ? std::fmax(scale_for(0), scale_for(high)) : scale_for(high)};
}

/// Calls `visit(row, columns, amax)` for each block of a part's results, times `scale`.
template <class Visit>
void for_each_block(const ExpectedPart& expected, Index width, double scale, Visit visit) {
  const Part& part = expected.part();
  for (Index row = part.rows.begin; row < part.rows.end; ++row) {
    for (Index first = 0; first < part.columns.end; first += width) {
      const Span columns{first, std::min(first + width, part.columns.end)};
      AmaxBound amax;
      for (Index column = columns.begin; column < columns.end; ++column)
        amax.include(scaled(expected(row, column), scale));
      visit(row, columns, amax);
    }
  }
}

inline Verdict verdict_on_scales(const std::vector<ExpectedPart>& parts, const AnyArgument& output,
                                 const StoredOutput& stored, const Name& name, double scale) {
  Findings findings;
  for (const ExpectedPart& expected : parts) {
    const Index matrix = expected.part().matrix;
    for_each_block(
        expected, output.matrix.block_columns, scale,
        [&](Index row, Span columns, const AmaxBound& amax) {
          if (stored.row_of(row) < 0) return;
          const auto [low, high] = scale_range(amax, output.matrix.values.type,
                                               output.matrix.blocks.type, output.scaling.rule);
          const double found = stored.matrix.block_scale(stored.row_of(row), columns.begin, matrix);
          const bool is_right = std::isnan(found) ? std::isnan(low) || std::isnan(high)
                                                  : found >= low && !(found > high);
          findings.note(is_right, [&] {
            const std::string place = concat(name, "'s scale of (", row, ", ", columns.begin, ")");
            return mismatch(place, stored.matrix.values.count(), matrix, found,
                            {(low + high) / 2, (high - low) / 2});
          });
        });
  }
  return findings.verdict();
}

inline Verdict verdict_on(const std::vector<ExpectedPart>& parts, const AnyView& extents,
                          const AnyArgument& output, const Name& name) {
  namespace wt = wavetile::detail;
  const AnyView given = output.nominal();
  if (output.wrapper != Wrapper::sums) {
    if (given.rows != extents.rows || given.columns != extents.columns) {
      return {false,
              concat(name, ": extents ", extents_of(given), " must be ", extents_of(extents))};
    }
    if (given.batch.count != extents.batch.count) {
      return {false,
              concat(name, ": batch count ", given.batch.count, " must be ", extents.batch.count)};
    }
  }
  wt::AnyScaled flat = output.matrix;
  flat.values.batch.inner = flat.blocks.batch.inner = 0;
  throw_on_failure(check_output(name, flat.values));
  throw_on_failure(check_scales(name, flat, {}));
  const double scale = download(wt::any_float(output.scaling.scale), true, 1)(0, 0);
  if (output.wrapper == Wrapper::sums) return verdict_on_sums(parts, output.matrix.values, name);

  const StoredOutput stored{download(output.matrix, true), download(name, output.index), name};
  if (output.matrix.has_blocks()) {
    Verdict verdict = verdict_on_scales(parts, output, stored, name, scale);
    if (!verdict.ok()) return verdict;
  }
  std::optional<float> amax;
  if (output.scaling.amax != nullptr)
    amax = static_cast<float>(download(wt::any_float(output.scaling.amax))(0, 0));
  OutputCheck check(stored, given.type, scale, amax);
  for (const ExpectedPart& part : parts) check.check(part);
  return check.verdict();
}

/// That on the first wrong output, or else on the first.
inline Verdict verdict_on(const Expected& expected, const wavetile::detail::AnyOutputs& outputs) {
  const auto count = static_cast<int>(expected.outputs.size());
  if (outputs.count != count) {
    return {false, concat("E: its ", outputs.count, " outputs must be ", count)};
  }
  wait_for_device();
  std::string message;
  for (int i = 0; i < count; ++i) {
    Verdict verdict =
        verdict_on(expected.outputs[i], expected.call.e, outputs.all[i], {"E", count > 1 ? i : -1});
    if (!verdict.ok() || count == 1) return verdict;
    message += concat(i == 0 ? "" : "; ", "E", i, ": ", verdict.message());
  }
  return {true, message};
}

}  // namespace wavetile::reference::detail
