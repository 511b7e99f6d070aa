#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace wavetile::bench {

/// Rows of cells, in aligned columns.
class TextTable {
 public:
  using Row = std::vector<std::string>;

  /// The first `numeric_columns` are aligned to the right.
  explicit TextTable(std::size_t numeric_columns = 0) : numeric_columns_(numeric_columns) {}

  void add(Row row) {
    widths_.resize(std::max(widths_.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths_[i] = std::max(widths_[i], row[i].size());
    rows_.push_back(std::move(row));
  }

  [[nodiscard]] std::string text() const {
    std::string lines;
    for (const Row& row : rows_) {
      std::string line;
      for (std::size_t i = 0; i < row.size(); ++i) {
        const std::string gap(widths_[i] - row[i].size(), ' ');
        line += (i < numeric_columns_ ? gap + row[i] : row[i] + gap) + "  ";
      }
      lines += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
    }
    return lines;
  }

 private:
  std::size_t numeric_columns_;
  std::vector<std::size_t> widths_;
  std::vector<Row> rows_;
};

}  // namespace wavetile::bench
