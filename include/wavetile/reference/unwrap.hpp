// Wrapped arguments on the host, as the plain matrices that they stand for.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <vector>
#include <wavetile/problem/any_argument.hpp>
#include <wavetile/reference/download.hpp>
#include <wavetile/reference/verdict.hpp>

namespace wavetile::reference::detail {

using wavetile::detail::AnyArgument;
using wavetile::detail::Name;
using wavetile::detail::Wrapper;

/// The row of the matrix for each entry, or -1. A wrong entry throws.
inline std::vector<Index> download(const Name& name, const wavetile::detail::RowIndex& index) {
  std::vector<Index> rows = download_integers(index.data, index.count, index.bytes_each);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] == -1) continue;
    if (!index.names_row(rows[i])) {
      throw std::runtime_error(concat(name, ": index ", i, " is ", rows[i],
                                      ", but must be -1, or from 0 to ",
                                      index.rows * index.divisor - 1));
    }
    rows[i] /= index.divisor;
  }
  return rows;
}

/// `count` rows, or columns, of which number i is `line_of(i)` of the operand, or zeros for -1.
/// Each then has scales of its own.
template <class LineOf>
HostOperand selected(const HostOperand& operand, Axis axis, Index count, LineOf line_of) {
  const bool is_rows = axis == Axis::m;
  const auto select = [&](const HostMatrix<double>& from, int block, double missing) {
    HostMatrix<double> to(is_rows ? count : from.rows(), is_rows ? from.columns() : count, missing,
                          from.count());
    for (Index matrix = 0; matrix < to.count(); ++matrix) {
      for (Index i = 0; i < to.rows() * to.columns(); ++i) {
        const Index row = i / to.columns();
        const Index column = i % to.columns();
        const Index line = line_of(is_rows ? row : column);
        if (line < 0) continue;
        to(row, column, matrix) =
            is_rows ? from(line / block, column, matrix) : from(row, line / block, matrix);
      }
    }
    return to;
  };
  return {select(operand.values, 1, 0), select(operand.factors, 1, 1),
          select(operand.blocks, is_rows ? operand.block_rows : operand.block_columns, 1),
          is_rows ? 1 : operand.block_rows, is_rows ? operand.block_columns : 1};
}

inline HostOperand gathered_rows(const HostOperand& operand, const std::vector<Index>& rows) {
  return selected(operand, Axis::m, static_cast<Index>(rows.size()),
                  [&](Index row) { return rows[static_cast<std::size_t>(row)]; });
}

/// A, or one branch of a B or a D whose results have `n` columns.
inline HostOperand download(const AnyArgument& input, int branch, Index n, bool is_read,
                            double absent = 0) {
  const bool is_up = input.wrapper == Wrapper::apart && branch == 1;
  HostOperand whole = download(is_up ? input.up : input.matrix, is_read, absent);
  if (input.wrapper == Wrapper::indexed) return gathered_rows(whole, download("A", input.index));
  if (!input.holds_both_branches()) return whole;
  return selected(whole, Axis::n, n, [&](Index column) {
    return input.wrapper == Wrapper::halves ? branch * n + column : 2 * column + branch;
  });
}

}  // namespace wavetile::reference::detail
