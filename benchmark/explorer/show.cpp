#include <iostream>

#include "../harness/text_table.hpp"
#include "commands.hpp"
#include "inputs.hpp"

namespace wavetile::bench {
namespace {

using detail::concat;

TextTable::Row row_for(const Size& size, const TextTable::Row& more) {
  TextTable::Row row{concat("m=", size.m), concat("n=", size.n), concat("k=", size.k),
                     concat("batch=", size.batch)};
  row.insert(row.end(), more.begin(), more.end());
  return row;
}

std::string speed_text(double speed) {
  return "speed=" + (speed == 0 ? "unknown" : detail::shortest_text(speed));
}

/// Each returns what it has to say of the whole file.
std::string add_rows(TextTable& lines, const TuningTable& table) {
  for (const TuningEntry& entry : table.entries()) {
    lines.add(row_for({entry.m, entry.n, entry.k, entry.batch},
                      {entry.instance, concat("split_k=", entry.split_k), speed_text(entry.speed),
                       entry.arch, entry.device}));
  }
  return concat("a tuning table of ", table.entries().size(), " sizes");
}

std::string add_rows(TextTable& lines, const Logic& logic) {
  for (const auto& [size, number, speed] : logic.sizes) {
    const Solution& solution = logic.solutions[number];
    lines.add(row_for(size, {concat("solution=", number), "tile=" + detail::text_of(solution.tile),
                             concat("split_k=", solution.global_split), speed_text(speed)}));
  }
  return concat("Tensile logic for ", detail::printable(logic.arch), ", ",
                logic.signature ? text_of(*logic.signature) : logic.unsupported, ": ",
                logic.solutions.size(), " solutions, ", logic.sizes.size(), " sizes");
}

std::string add_rows(TextTable& lines, const SizeList& sizes) {
  for (const auto& [name, size, types, layouts] : sizes.rows()) {
    lines.add(row_for(size, {types ? text_of(*types) : "",
                             layouts ? layouts_of(Signature{.layouts = *layouts}) : "", name}));
  }
  return concat(sizes.rows().size(), " sizes");
}

}  // namespace

int show(const std::string& path) {
  TextTable lines;
  const std::string summary =
      std::visit([&](const auto& input) { return add_rows(lines, input); }, read_input(path));
  std::cout << lines.text();
  std::cerr << path << ": " << summary << '\n';
  return 0;
}

}  // namespace wavetile::bench
