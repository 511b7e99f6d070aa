// CSV with a header row, as editors and spreadsheets save it.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include <wavetile/registry/csv.hpp>

namespace wavetile::detail {

/// What counts in the name of a column. "Trans A" and "transA" are both trans_a.
inline std::string key_of(std::string_view name) {
  std::string key = lowercase(std::string(name));
  std::erase_if(key, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
  return key;
}

/// Without a # in front, or a unit after it, as in "speed (GFLOP/s)".
inline std::string bare_key_of(std::string_view name) {
  if (name.starts_with('#')) name.remove_prefix(1);
  return key_of(take_until(name, '('));
}

/// Steps through the rows below the first line that names all the `required` columns. Fields are
/// separated by commas, semicolons, tabs or bars. Empty rows and comments are skipped.
class Sheet {
 public:
  Sheet(std::string_view text, std::string source, std::initializer_list<std::string_view> required)
      : source_(std::move(source)) {
    Cells nearest;
    // A comment may quote the header, and stands for it only if there is no other.
    for (const bool tries_comments : {false, true}) {
      if (find_header(text, required, tries_comments, nearest)) {
        for (const std::string_view name : required) required_.push_back(index_of(name));
        return;
      }
    }
    if (text.empty()) refuse_content(source_, ": it is empty");
    set_header(nearest);
    std::string missing;
    for (const std::string_view name : required) {
      if (!has(name)) missing.append(missing.empty() ? "" : ", ").append(name);
    }
    refuse_content(source_, ": the header row lacks ", missing);
  }

  /// False after the last row.
  bool next() {
    while (!rest_.empty()) {
      line_ = next_line_;
      const std::string_view line = next_line();
      if (trimmed(line).starts_with('#')) {
        skip_comment(line);
        continue;
      }
      cells_ = row_from(line);
      // Files that were joined repeat their header.
      if (cells_.empty() || cells_ == header_) continue;
      if (cells_[0].starts_with('#') && !is_named_row(cells_)) {
        add_comment(cells_);
        continue;
      }
      if (cells_.size() > header_.size()) {
        refuse("the row has ", cells_.size(), " fields, and the header ", header_.size());
      }
      return true;
    }
    settle_decimal_marks();
    return false;
  }

  /// Those passed since the last call, each with its #. Titles above the header count as comments.
  Cells take_comments() { return std::exchange(comments_, {}); }

  [[nodiscard]] int line() const { return line_; }
  [[nodiscard]] const Cells& header() const { return header_; }
  /// Without the empty ones at the end.
  [[nodiscard]] const Cells& cells() const { return cells_; }
  [[nodiscard]] bool has(std::string_view column) const {
    return columns_.contains(key_of(column));
  }
  [[nodiscard]] bool is_required(std::size_t index) const {
    return std::ranges::find(required_, index) != required_.end();
  }

  /// Empty if the column or the field is absent.
  [[nodiscard]] std::string_view text(std::string_view column) const {
    const std::size_t index = index_of(column);
    return index < cells_.size() ? std::string_view(cells_[index]) : "";
  }

  [[nodiscard]] Index integer(std::string_view column, Index least, Index most) const {
    const std::string_view cell = text(column);
    LocalNumber number(cell);
    if (number.may_be_rounded()) {
      refuse(printable(column), " is ", in_quotes(cell),
             ", which a spreadsheet may have rounded. Save it with all its digits");
    }
    // "4,096" is whole in only one of its readings, and "4,000" in both.
    if (number.is_ambiguous) {
      if (number.decimal_mark != ',' || separator_ == ';' || cell.ends_with("000"))
        refuse_content(ambiguity_in(column));
      std::erase(number.plain, '.');
    }
    Index value = 0;
    if (!read_integer(number.plain, value) || value < least || value > most) {
      refuse(printable(column), " is ", in_quotes(cell), ", but must be a whole number from ",
             least, " to ", most, ", in plain digits");
    }
    return value;
  }

  /// Not negative, and 0 if the field is empty. It may have a decimal comma. A mark that could
  /// stand for thousands is refused after the last row, unless other rows show that it does not.
  double real(std::string_view column) {
    const LocalNumber number(text(column));
    double value = 0;
    if (!number.plain.empty() && !read_real(number.plain, value)) {
      refuse(column, " is ", in_quotes(text(column)), ", but must be a number, such as 1234.5");
    }
    if (number.decimal_mark == 0) return value;
    Mark& mark = number.decimal_mark == ',' ? comma_ : point_;
    mark.is_decimal |= !number.is_ambiguous;
    if (number.is_ambiguous && mark.first_doubt.empty()) mark.first_doubt = ambiguity_in(column);
    return value;
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    refuse_content(source_, ":", line_, ": ", parts...);
  }

 private:
  /// What the rows say of the point, or the comma.
  struct Mark {
    bool is_decimal = false;
    std::string first_doubt{};
  };

  static constexpr std::size_t repeated = ~std::size_t{0};

  std::string_view next_line() {
    ++next_line_;
    return take_line(rest_);
  }

  bool find_header(std::string_view text, std::initializer_list<std::string_view> required,
                   bool tries_comments, Cells& nearest) {
    constexpr int most_titles = 100;
    rest_ = text;
    next_line_ = 1;
    std::vector<std::string_view> above;
    for (int titles = 0; !rest_.empty() && titles < most_titles;) {
      line_ = next_line_;
      const std::string_view line = above.emplace_back(next_line());
      if (trimmed(line).starts_with('#') && !tries_comments) continue;
      ++titles;
      for (const char separator : {',', ';', '\t', '|'}) {
        separator_ = separator;
        set_header(cells_of(CsvRow(line, separator)));
        const auto found = std::ranges::count_if(required, [&](auto name) { return has(name); });
        if (found > 1 && nearest.empty()) nearest = header_;
        if (static_cast<std::size_t>(found) < required.size()) continue;
        above.pop_back();
        for (const std::string_view title : above) add_title(title);
        return true;
      }
    }
    return false;
  }

  void set_header(Cells header) {
    header_ = std::move(header);
    columns_.clear();
    // "speed (old)" stands for speed only where no column has just that name.
    for (const auto key : {key_of, bare_key_of}) {
      std::map<std::string, std::size_t> more;
      for (std::size_t i = 0; i < header_.size(); ++i) {
        const auto [column, is_new] = more.emplace(key(header_[i]), i);
        if (!is_new) column->second = repeated;
      }
      columns_.merge(more);
    }
  }

  [[nodiscard]] std::size_t index_of(std::string_view column) const {
    const auto found = columns_.find(key_of(column));
    if (found == columns_.end()) return header_.size();
    if (found->second == repeated)
      refuse_content(source_, ": two columns are named ", printable(column));
    return found->second;
  }

  [[nodiscard]] Cells cells_of(const CsvRow& row) const {
    Cells cells = row.cells();
    if (cells.size() > CsvRow::most_cells)
      refuse("a row has at most ", CsvRow::most_cells, " fields");
    return cells;
  }

  /// With any further lines that its quotes take in, unless those are rows themselves.
  Cells row_from(std::string_view line) {
    CsvRow row(line, separator_);
    int whole_rows = row.is_open() && is_whole_row(line) ? 1 : 0;
    while (row.is_open() && !rest_.empty()) {
      line = next_line();
      row.add_line(line);
      whole_rows += is_whole_row(line) ? 1 : 0;
    }
    if (row.is_open() || row.has_stray_quote() || whole_rows > 1) {
      refuse(R"(a quote is not closed. A field that begins with one is written as in """a")");
    }
    return cells_of(row);
  }

  /// Whether numbers stand where m, n and k do.
  [[nodiscard]] bool has_sizes(const Cells& cells) const {
    return std::ranges::count_if(required_, [&](std::size_t index) {
             return index < cells.size() && leading_digits(cells[index]) > 0;
           }) >= 3;
  }

  [[nodiscard]] bool is_whole_row(std::string_view line) const {
    std::string unquoted(line);
    std::erase(unquoted, '"');
    return has_sizes(CsvRow(unquoted, separator_).cells());
  }

  /// Whether its first field is free text, which may begin with #.
  [[nodiscard]] bool is_named_row(const Cells& cells) const {
    return !is_required(0) && has_sizes(cells);
  }

  void skip_comment(std::string_view line) {
    const Cells cells = CsvRow(line, separator_).cells();
    // Spreadsheets do not quote a name such as #1.
    if (!cells.empty() && leading_digits(cells[0].substr(1)) > 0 && is_named_row(cells)) {
      refuse(in_quotes(cells[0]),
             " could be a name or begin a comment. Put a name in quotes, or a space after the # of "
             "a comment");
    }
    add_title(line);
  }

  void add_title(std::string_view line) {
    line = trimmed(line);
    if (line.starts_with('"')) {
      add_comment(CsvRow(line, separator_).cells());
    } else if (!line.starts_with("sep=")) {
      // A spreadsheet fills up the row with empty fields.
      add_comment({std::string(line.substr(0, line.find_last_not_of(separator_) + 1))});
    }
  }

  void add_comment(const Cells& cells) {
    std::string joined;
    for (const std::string& cell : cells) joined.append(joined.empty() ? "" : ", ").append(cell);
    for (std::string_view rest = joined; !rest.empty();) {
      const std::string_view line = take_line(rest);
      comments_.push_back(concat(line.starts_with('#') ? "" : "# ", line));
    }
  }

  [[nodiscard]] std::string ambiguity_in(std::string_view column) const {
    return concat(source_, ":", line_, ": ", printable(column), " is ", in_quotes(text(column)),
                  ", which is ambiguous: its mark could be for thousands or for decimals. Write it "
                  "with no mark for thousands, and with other than three decimals");
  }

  void settle_decimal_marks() const {
    // Semicolons are the separator of countries where a point marks thousands.
    const bool has_points = (point_.is_decimal || separator_ != ';') && !comma_.is_decimal;
    const bool has_commas = comma_.is_decimal && !point_.is_decimal;
    if (!has_commas && !comma_.first_doubt.empty()) refuse_content(comma_.first_doubt);
    if (!has_points && !point_.first_doubt.empty()) refuse_content(point_.first_doubt);
  }

  std::string_view rest_;
  std::string source_;
  Cells header_;
  std::map<std::string, std::size_t> columns_;
  std::vector<std::size_t> required_;
  Cells cells_;
  Cells comments_;
  Mark point_;
  Mark comma_;
  char separator_ = ',';
  int line_ = 0;
  int next_line_ = 1;
};

}  // namespace wavetile::detail
