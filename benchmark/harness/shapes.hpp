// Reads a CSV file of problem sizes: our own, AITER's, or anyone's with the columns m, n and k.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "size_list.hpp"

namespace wavetile::bench {

/// Which column of a sheet is which field. It looks at the first row too.
class SizeColumns {
 public:
  explicit SizeColumns(const detail::Sheet& sheet) {
    for (std::size_t i = 0; i < sheet.header().size(); ++i) {
      const std::string& name = sheet.header()[i];
      const std::optional<Field> field = field_named(name);
      // It may be the type of a layer.
      const bool is_other = detail::key_of(name) == "type" && !is_type(cell_at(sheet, i));
      if (field && !is_other) {
        known_.emplace_back(*field, i);
      } else if (!name.empty()) {
        unknown_.push_back(i);
      }
    }
    for (auto& [field, index] : known_) {
      if ((field != Field::e_type && field != Field::c_type) || has_input_type()) continue;
      if (detail::key_of(sheet.header()[index]) != "dtype") {
        sheet.refuse(detail::printable(sheet.header()[index]),
                     " gives the type of E, but no column that of A and B. Add one named dtype");
      }
      field = Field::types;
    }
    for (const std::size_t index : unknown_) refuse_if_needed(sheet, index);
    for (const char* name :
         {"q_dtype_w", "cu_num", "scaleAB", "bpreshuffle", "libtype", "outdtype"})
      is_aiter_ |= sheet.has(name);
  }

  [[nodiscard]] Record record_of(const detail::Sheet& sheet, const std::string& source) const {
    Record record(source, sheet.line());
    for (const auto& [field, index] : known_) {
      const std::string& name = sheet.header()[index];
      const std::string_view text = cell_at(sheet, index);
      if (text.empty() && (field == Field::types || field == Field::layouts ||
                           field == Field::trans_a || field == Field::trans_b)) {
        sheet.refuse(detail::printable(name), " is empty");
      }
      const bool is_extent = field == Field::m || field == Field::n || field == Field::k ||
                             (field == Field::batch && !text.empty());
      record.set(
          field, name,
          is_extent ? std::to_string(sheet.integer(name, 1, max_extent)) : std::string(text));
    }
    // AITER multiplies x[M, K] by the transpose of weight[N, K].
    if (is_aiter_ && !record.layouts()) record.set(Field::layouts, "layout", "rcr");
    return record;
  }

  /// Empty if none is.
  [[nodiscard]] std::string ignored(const detail::Sheet& sheet) const {
    constexpr std::size_t most_named = 16;
    std::string names;
    for (std::size_t i = 0; i < std::min(unknown_.size(), most_named); ++i) {
      names +=
          (i == 0 ? "ignored columns: " : ", ") + detail::printable(sheet.header()[unknown_[i]]);
    }
    return unknown_.size() > most_named ? names + ", ..." : names;
  }

 private:
  static std::string_view cell_at(const detail::Sheet& sheet, std::size_t index) {
    return index < sheet.cells().size() ? std::string_view(sheet.cells()[index]) : "";
  }

  /// A single letter says too little.
  static bool is_type(std::string_view text) {
    detail::Types types;
    return text.size() > 1 &&
           (input_type_named(text) || is_foreign_type(text) || read_types(text, types) == nullptr ||
            text.starts_with("int") || text == "fp64");
  }

  [[nodiscard]] bool has(Field field) const {
    return std::ranges::find(known_, field, &Known::first) != known_.end();
  }

  [[nodiscard]] bool has_input_type() const {
    return has(Field::types) || has(Field::a_type) || has(Field::b_type);
  }

  /// To ignore a column that seems to hold the batch, the types or the layouts would change sizes.
  void refuse_if_needed(const detail::Sheet& sheet, std::size_t index) const {
    const std::string& name = sheet.header()[index];
    const std::string key = detail::key_of(name);
    const auto mentions = [&](const char* part) { return key.find(part) != std::string::npos; };
    const std::string cell = detail::lowercase(std::string(cell_at(sheet, index)));
    const char* meaning = nullptr;
    if (mentions("batch") && !mentions("stride") && detail::leading_digits(cell) > 0) {
      if (!has(Field::batch)) meaning = "batch";
    } else if (cell.size() > 2 && input_type_named(cell) && !mentions("acc")) {
      if (!has_input_type()) meaning = "dtype";
    } else if (cell == "nn" || cell == "nt" || cell == "tn" || cell == "tt" || cell == "rcr") {
      if (!has(Field::layouts) && !has(Field::trans_a)) meaning = "layout";
    }
    if (meaning == nullptr) return;
    sheet.refuse("the column ", detail::in_quotes(name), " seems to give the ", meaning,
                 ". Name it ", meaning, " if it does, or else add a column of that name");
  }

  using Known = std::pair<Field, std::size_t>;

  std::vector<Known> known_;
  std::vector<std::size_t> unknown_;
  bool is_aiter_ = false;
};

inline SizeList parse_shapes(std::string_view text, const std::string& source) {
  detail::Sheet sheet(text, source, {"m", "n", "k"});
  const int header_line = sheet.line();
  if (!sheet.next()) detail::refuse_content(source, ": it has no sizes below its header");
  const SizeColumns columns(sheet);
  SizeList sizes(source, SizeList::Origin::list);
  sizes.note(header_line, columns.ignored(sheet));
  do {
    sizes.add(columns.record_of(sheet, source));
  } while (sheet.next());
  sizes.require_sizes();
  return sizes;
}

inline std::vector<NamedSize> read_shapes(const std::string& path) {
  return parse_shapes(detail::read_text(path, 64), path).rows();
}

}  // namespace wavetile::bench
