// The lines and fields of CSV. The headers may use no library.
#pragma once

#include <string>
#include <string_view>
#include <vector>
#include <wavetile/registry/numbers.hpp>

namespace wavetile::detail {

using Cells = std::vector<std::string>;

/// Removes and returns the first line, whatever ends it.
inline std::string_view take_line(std::string_view& text) {
  std::size_t length = 0;
  while (length < text.size() && text[length] != '\n' && text[length] != '\r') ++length;
  const std::string_view line = text.substr(0, length);
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : min<std::size_t>(text.size(), 1));
  return line;
}

/// One row, which a field in quotes may stretch over several lines.
class CsvRow {
 public:
  static constexpr std::size_t most_cells = 16384;

  CsvRow(std::string_view line, char separator) : separator_(separator) { add_line(line); }

  /// Whether a quote is still open, so that the next line belongs to the row.
  [[nodiscard]] bool is_open() const { return is_open_; }
  /// Whether text follows a closing quote that is on a later line than its opening one.
  [[nodiscard]] bool has_stray_quote() const { return has_stray_quote_; }

  /// It stops one past `most_cells`.
  void add_line(std::string_view line) {
    bool is_continued = is_open_;
    if (is_continued) cells_.back() += '\n';
    for (; cells_.size() <= most_cells; is_continued = false) {
      if (!is_continued) begin_cell(line);
      if (is_open_) take_quoted(line);
      const std::string_view rest = line.substr(0, line.find(separator_));
      has_stray_quote_ |= is_continued && !trimmed(rest).empty();
      cells_.back() += rest;
      if (rest.size() == line.size()) return;
      line.remove_prefix(rest.size() + 1);
    }
  }

  /// Trimmed, and without the empty ones at the end.
  [[nodiscard]] Cells cells() const {
    Cells all;
    for (const std::string& cell : cells_) all.emplace_back(trimmed(cell));
    while (!all.empty() && all.back().empty()) all.pop_back();
    return all;
  }

 private:
  /// Only a quote at the start of a field opens one. Any other is text, as in 12" panel.
  void begin_cell(std::string_view& line) {
    cells_.emplace_back();
    const std::string_view first = trimmed(line.substr(0, line.find(separator_)));
    is_open_ = first.starts_with('"');
    if (is_open_) line.remove_prefix(first.data() - line.data() + 1);
  }

  void take_quoted(std::string_view& line) {
    while (is_open_ && !line.empty()) {
      const bool has_quote = line.find('"') != std::string_view::npos;
      cells_.back() += take_until(line, '"');
      is_open_ = !has_quote || line.starts_with('"');
      if (!has_quote || !is_open_) return;
      cells_.back() += '"';
      line.remove_prefix(1);
    }
  }

  char separator_;
  Cells cells_;
  bool is_open_ = false;
  bool has_stray_quote_ = false;
};

/// As a field between commas.
inline std::string csv_field(std::string_view text) {
  if (text.find_first_of(",\";\r\n") == std::string_view::npos) return std::string(text);
  std::string field = "\"";
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  return field + '"';
}

}  // namespace wavetile::detail
