// A row begins as in GemmTunableOp_Half_TN,tn_96_160_224_ld_224_224_96. A batch adds _B_3 after k,
// and a scaled product has three types and _rw_1 for a scale on each row.
#include "logs.hpp"

namespace wavetile::bench {
namespace {

using detail::Cells;

constexpr std::string_view op_suffix = "tunableop_";

/// In lower case.
Cells cells_in(std::string_view line) {
  const std::size_t separator = line.find_first_of(",;\t|");
  return detail::CsvRow(detail::lowercase(std::string(line)),
                        separator == std::string_view::npos ? ',' : line[separator])
      .cells();
}

/// An FP8 or FP4 type has underscores of its own.
Cells words_in(std::string_view text) {
  Cells words;
  while (!text.empty()) {
    const std::string_view word = detail::take_until(text, '_');
    if (!words.empty() && (word.starts_with('e') || word == "x2")) {
      words.back().append("_").append(word);
    } else {
      words.emplace_back(word);
    }
  }
  return words;
}

void add_row(const Cells& cells, int line, SizeList& sizes) {
  const Cells op = words_in(cells[0]);
  if (op[0] != "gemmtunableop" && op[0] != "gemmandbiastunableop" &&
      op[0] != "gemmstridedbatchedtunableop" && op[0] != "scaledgemmtunableop") {
    sizes.skip(line, "the operator " + detail::in_quotes(op[0]));
    return;
  }
  Record record(sizes.source(), line);
  const Cells shape = words_in(cells.size() > 1 ? cells[1] : "");
  if ((op.size() != 3 && op.size() != 5) || shape.size() < 4)
    record.refuse("a row must begin as in GemmTunableOp_Half_TN,tn_96_160_224");
  const auto after = [&](std::string_view key) {
    const auto found = std::ranges::find(shape, key);
    return shape.end() - found < 2 ? std::string() : found[1];
  };
  record.set(Field::layouts, "the layout", op.back());
  record.set(Field::layouts, "that of the size", shape[0]);
  record.set(Field::m, "m", shape[1]);
  record.set(Field::n, "n", shape[2]);
  record.set(Field::k, "k", shape[3]);
  record.set(Field::batch, "the batch", after("b"));
  if (op[0] == "gemmstridedbatchedtunableop" && !record.has(Field::batch))
    record.refuse("the size lacks its batch, as in _B_3");
  if (op.size() == 3) {
    record.set(Field::types, "the type", op[1]);
  } else {
    // The types are those of PyTorch's operands, and the sizes those of the transposed product.
    record.set(Field::b_type, "a type", op[1]);
    record.set(Field::a_type, "a type", op[2]);
    record.set(Field::e_type, "a type", op[3]);
  }
  if (after("rw") == "1") {
    record.set(Field::a_scales, "rw", "2");
    record.set(Field::b_scales, "rw", "2");
  }
  if (op[0] == "gemmandbiastunableop" || (!after("bias").empty() && after("bias") != "none"))
    sizes.note(line, fusion_note);
  sizes.add(record);
}

bool is_row(const Cells& cells) {
  return !cells.empty() && !cells[0].starts_with('#') &&
         cells[0].find(op_suffix) != std::string::npos && cells[0].find(' ') == std::string::npos;
}

}  // namespace

bool is_tunable_op_file(std::string_view text) {
  for (int line = 0; line < 100 && !text.empty(); ++line) {
    const Cells cells = cells_in(detail::take_line(text));
    if (cells.size() < 2) continue;
    if (cells[0] == "validator" || (is_row(cells) && cells[1].find('_') == 2)) return true;
  }
  return false;
}

SizeList read_tunable_op_file(std::string_view text, const std::string& source) {
  SizeList sizes(source, SizeList::Origin::log);
  for (int line = 1; !text.empty(); ++line) {
    const Cells cells = cells_in(detail::take_line(text));
    if (is_row(cells)) {
      add_row(cells, line, sizes);
    } else if (!cells.empty() && cells[0] != "validator" && !cells[0].starts_with('#')) {
      sizes.skip(line, "a line that names no operator");
    }
  }
  sizes.require_sizes();
  return sizes;
}

}  // namespace wavetile::bench
