// CSV with a header row, as editors and spreadsheets save it. The headers may use no library.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>
#include <wavetile/registry/files.hpp>
#include <wavetile/registry/words.hpp>

namespace wavetile::detail {

inline std::string_view trimmed(std::string_view text) {
  const auto trim = [&](std::string_view space) {
    const std::size_t length = text.size();
    if (text.starts_with(space)) text.remove_prefix(space.size());
    if (text.ends_with(space)) text.remove_suffix(space.size());
    return text.size() < length;
  };
  while (trim(" ") || trim("\t") || trim("\xc2\xa0")) {
  }
  return text;
}

/// A spreadsheet may have added ".0" or ".00". "1.000" could be a thousand, and is no integer here.
inline bool read_integer(std::string_view text, Index& value) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string_view rest = text.substr(end - text.data());
  return error == std::errc{} &&
         (rest.empty() || rest == ".0" || rest == ".00" || rest == ",0" || rest == ",00");
}

/// Finite, and not negative.
inline bool read_real(std::string_view text, double& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() && std::isfinite(value) &&
         value >= 0;
}

/// Steps through the rows below the first line that names all the `required` columns. Fields are
/// separated by commas, semicolons, tabs or bars. Empty rows and those that begin with # are
/// skipped.
class Sheet {
 public:
  Sheet(std::string_view text, std::string source, std::initializer_list<std::string_view> required)
      : rest_(text), source_(std::move(source)) {
    constexpr int most_title_lines = 100;
    Cells nearest;
    while (!rest_.empty() && next_line_ <= most_title_lines) {
      const std::string_view line = take_line();
      for (const char separator : {',', ';', '\t', '|'}) {
        separator_ = separator;
        header_ = cells_of(line);
        const auto found = std::ranges::count_if(required, [&](auto name) { return has(name); });
        if (static_cast<std::size_t>(found) == required.size()) return;
        if (found > 1 && nearest.empty()) nearest = header_;
      }
    }
    header_ = nearest;
    std::string missing;
    for (const std::string_view name : required) {
      if (!has(name)) missing.append(missing.empty() ? "" : ", ").append(name);
    }
    refuse_content(source_, ": the header row lacks ", missing);
  }

  /// False after the last row.
  bool next() {
    while (!rest_.empty()) {
      std::string line(take_line());
      if (trimmed(line).starts_with('#')) continue;
      for (bool is_open = has_odd_quotes(line); is_open;) {
        if (rest_.empty()) refuse("a quote is not closed");
        const int first = line_;
        const std::string_view more = take_line();
        line_ = first;
        line.append(" ").append(more);
        is_open = !has_odd_quotes(more);
      }
      cells_ = cells_of(line);
      // Files that were joined repeat their header.
      if (cells_.empty() || cells_[0].starts_with('#') || cells_ == header_) continue;
      if (cells_.size() > header_.size()) {
        refuse("the row has ", cells_.size(), " fields, and the header ", header_.size());
      }
      return true;
    }
    return false;
  }

  [[nodiscard]] int line() const { return line_; }
  [[nodiscard]] bool has(std::string_view column) const {
    return index_of(column) < header_.size();
  }

  /// Empty if the column or the field is absent.
  [[nodiscard]] std::string_view text(std::string_view column) const {
    const std::size_t index = index_of(column);
    return index < cells_.size() ? std::string_view(cells_[index]) : "";
  }

  [[nodiscard]] Index integer(std::string_view column, Index least, Index most) const {
    Index value = 0;
    if (!read_integer(text(column), value) || value < least || value > most) {
      refuse(column, " is ", in_quotes(text(column)), ", but must be a whole number from ", least,
             " to ", most, ", in plain digits");
    }
    return value;
  }

  /// Not negative, and 0 if the field is empty. It may have a decimal comma.
  [[nodiscard]] double real(std::string_view column) const {
    std::string digits(text(column));
    if (separator_ != ',') std::ranges::replace(digits, ',', '.');
    double value = 0;
    if (!digits.empty() && !read_real(digits, value)) {
      refuse(column, " is ", in_quotes(text(column)), ", but must be a number, such as 1234.5");
    }
    return value;
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    refuse_content(source_, ":", line_, ": ", parts...);
  }

 private:
  using Cells = std::vector<std::string>;

  static bool has_odd_quotes(std::string_view text) {
    return std::ranges::count(text, '"') % 2 != 0;
  }

  std::string_view take_line() {
    const std::string_view line = rest_.substr(0, rest_.find_first_of("\r\n"));
    rest_.remove_prefix(line.size());
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : min<std::size_t>(rest_.size(), 1));
    line_ = next_line_++;
    return line;
  }

  /// Without the empty ones at the end.
  [[nodiscard]] Cells cells_of(std::string_view line) const {
    constexpr std::size_t most_cells = 16384;
    Cells cells(1);
    bool is_quoted = false;
    for (const char letter : line) {
      if (letter == '"') {
        is_quoted = !is_quoted;
      } else if (letter == separator_ && !is_quoted) {
        if (cells.size() == most_cells) refuse("a row has at most ", most_cells, " fields");
        cells.emplace_back();
      } else {
        cells.back() += letter;
      }
    }
    for (std::string& cell : cells) cell = std::string(trimmed(cell));
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    return cells;
  }

  /// "Trans A" and "transA" are both trans_a.
  static bool names(std::string_view cell, std::string_view column) {
    const auto skip_gaps = [](std::string_view& text) {
      text.remove_prefix(min(text.find_first_not_of(" _-"), text.size()));
      return !text.empty();
    };
    while (skip_gaps(cell) && skip_gaps(column) && lowered(cell[0]) == column[0]) {
      cell.remove_prefix(1);
      column.remove_prefix(1);
    }
    return cell.empty() && column.empty();
  }

  [[nodiscard]] std::size_t index_of(std::string_view column) const {
    const auto is_it = [&](const std::string& cell) { return names(cell, column); };
    const auto found = std::ranges::find_if(header_, is_it);
    if (found != header_.end() && std::any_of(found + 1, header_.end(), is_it)) {
      refuse_content(source_, ": two columns are named ", column);
    }
    return found - header_.begin();
  }

  std::string_view rest_;
  std::string source_;
  Cells header_;
  Cells cells_;
  char separator_ = ',';
  int line_ = 0;
  int next_line_ = 1;
};

}  // namespace wavetile::detail
