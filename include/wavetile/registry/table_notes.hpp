// What people add to a tuning table: comments, and columns of their own.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>
#include <wavetile/registry/csv.hpp>

namespace wavetile::detail {

/// Appends those of `more` that `comments` lacked.
inline void add_comments(Cells& comments, const Cells& more) {
  const std::set<std::string> known(comments.begin(), comments.end());
  for (const std::string& comment : more) {
    if (!known.contains(comment)) comments.push_back(comment);
  }
}

inline std::string lines_of(const Cells& comments) {
  std::string lines;
  for (const std::string& comment : comments) lines.append(comment).append("\n");
  return lines;
}

struct RowNotes {
  Cells comments{};                            ///< Above the row.
  std::map<std::size_t, std::string> cells{};  ///< By the number of the further column.

  /// Where there is another text already, the cell gets both.
  void add_cell(std::size_t column, const std::string& text) {
    if (text.empty()) return;
    std::string& cell = cells[column];
    const auto has = [](const std::string& whole, const std::string& part) {
      return concat("; ", whole, "; ").find(concat("; ", part, "; ")) != std::string::npos;
    };
    if (cell.empty() || has(text, cell)) {
      cell = text;
    } else if (!has(cell, text)) {
      cell += "; " + text;
    }
  }

  /// What follows the entry's own fields.
  [[nodiscard]] std::string fields(std::size_t columns) const {
    std::string text;
    std::size_t commas = 0;
    for (const auto& [column, cell] : cells) {
      text.append(column + 1 - commas, ',').append(csv_field(cell));
      commas = column + 1;
    }
    return text.append(columns - commas, ',');
  }
};

struct TableNotes {
  Cells top{};  ///< The comments above the header.
  Cells columns{};
  std::map<std::size_t, RowNotes> rows{};  ///< By the number of the entry.
  Cells bottom{};

  /// Adds the columns that are new, and returns the number of each. A name may stand twice.
  std::vector<std::size_t> add_columns(const Cells& names) {
    std::multimap<std::string, std::size_t> unused;
    for (std::size_t i = 0; i < columns.size(); ++i) unused.emplace(columns[i], i);
    std::vector<std::size_t> numbers;
    for (const std::string& name : names) {
      const auto found = unused.lower_bound(name);
      if (found != unused.end() && found->first == name) {
        numbers.push_back(found->second);
        unused.erase(found);
      } else {
        numbers.push_back(columns.size());
        columns.push_back(name);
      }
    }
    return numbers;
  }

  [[nodiscard]] std::string header_fields() const {
    std::string text;
    for (const std::string& name : columns) text.append(",").append(csv_field(name));
    // A last column with no name would not be read again.
    return !columns.empty() && columns.back().empty() ? text + "notes" : text;
  }
};

}  // namespace wavetile::detail
