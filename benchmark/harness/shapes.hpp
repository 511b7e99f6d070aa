// Reads a CSV file of problem sizes, whose matrices are column-major as in BLAS.
#pragma once

#include <optional>
#include <string>
#include <vector>
#include <wavetile/registry/sheet.hpp>

#include "case.hpp"

namespace wavetile::bench {

/// What the file leaves out is empty.
struct NamedSize {
  std::string name;
  Size size{};
  std::optional<detail::Types> types{};
  std::optional<detail::Layouts> layouts{};
};

inline constexpr std::size_t max_sizes = 100000;

inline detail::Layouts blas_layouts(bool turns_a, bool turns_b) {
  return {turns_a ? Layout::row_major : Layout::col_major,
          turns_b ? Layout::row_major : Layout::col_major, Layout::col_major};
}

inline std::vector<NamedSize> parse_shapes(std::string_view text, const std::string& source) {
  static constexpr detail::Word<bool> transposes[] = {
      {"N", false},   {"T", true},  {"C", true}, {"false", false},
      {"true", true}, {"0", false}, {"1", true}};
  detail::Sheet sheet(text, source, {"m", "n", "k"});
  if (sheet.has("trans_a") != sheet.has("trans_b")) sheet.refuse("trans_a and trans_b go together");
  const auto is_turned = [&](const char* column) {
    bool turns = false;
    if (!read_word(transposes, sheet.text(column), turns)) {
      sheet.refuse(column, " is ", detail::in_quotes(sheet.text(column)), ", but must be N or T");
    }
    return turns;
  };
  const char* const batch = sheet.has("batch_count") ? "batch_count" : "batch";
  std::vector<NamedSize> rows;
  while (sheet.next()) {
    if (rows.size() == max_sizes) sheet.refuse("a file has at most ", max_sizes, " sizes");
    const auto extent = [&](const char* column) {
      return sheet.integer(column, 1, Index{1} << 40);
    };
    NamedSize row{
        detail::printable(sheet.text("name")),
        {extent("m"), extent("n"), extent("k"), sheet.text(batch).empty() ? 1 : extent(batch)}};
    if (const detail::Fault fault = row.size.fault()) sheet.refuse(fault);
    if (sheet.has("trans_a"))
      row.layouts = blas_layouts(is_turned("trans_a"), is_turned("trans_b"));
    if (sheet.has("dtype")) {
      if (const detail::Fault fault = read_types(sheet.text("dtype"), row.types.emplace())) {
        sheet.refuse("dtype is ", detail::in_quotes(sheet.text("dtype")), ", but ", fault);
      }
    }
    rows.push_back(std::move(row));
  }
  if (rows.empty()) detail::refuse_content(source, ": it has no sizes below its header");
  return rows;
}

inline std::vector<NamedSize> read_shapes(const std::string& path) {
  return parse_shapes(detail::read_text(path, 64), path);
}

}  // namespace wavetile::bench
