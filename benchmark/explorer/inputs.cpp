#include "inputs.hpp"

#include <iostream>

#include "../harness/shapes.hpp"
#include "logs.hpp"

namespace wavetile::bench {
namespace {

constexpr std::size_t top_bytes = 65536;

bool begins_with_header(std::string_view text, const std::string& path) try {
  std::string_view line;
  while (!text.empty() && (line.empty() || line.starts_with('#')))
    line = detail::trimmed(detail::take_line(text));
  // The bench programs print their header again for each size.
  return detail::Sheet(line, path, {"m", "n", "k"}).line() == 1 && !line.starts_with('[') &&
         text.find(line) == std::string_view::npos;
} catch (const detail::FileError&) {
  return false;
}

/// As opposed to a log, in which maps may stand among a program's other output.
bool is_yaml_list(std::string_view text) {
  bool has_item = false;
  while (!text.empty()) {
    const std::string_view line = detail::take_line(text);
    const std::string_view content = detail::trimmed(line);
    if (content.empty() || content.starts_with('#') || content == "---" || content == "...")
      continue;
    const bool is_item = content.starts_with("- ") || content == "-";
    if (!is_item && !(has_item && line.starts_with(' '))) return false;
    has_item = true;
  }
  return has_item;
}

Input read_yaml(std::string text, const std::string& path) {
  const Yaml yaml(std::move(text), path);
  if (is_tensile_config(yaml.root())) return read_tensile_sizes(yaml.root(), path);
  if (is_bench_yaml(yaml.root())) return read_bench_yaml(yaml.root(), path);
  return read_logic(yaml.root());
}

Input parse_input(std::string text, const std::string& path) {
  const std::string top = detail::lowercase(text.substr(0, top_bytes));
  const auto has = [&](std::string_view word) { return top.find(word) != std::string::npos; };
  if (has(detail::table_title) || (has("instance") && has("split_k"))) {
    TuningTable table;
    throw_unless_ok(table.parse(text, path));
    return table;
  }
  if (begins_with_header(top, path)) return parse_shapes(text, path);
  if (has("minimumrequiredversion") || has("benchmarkproblems") || has("architecturename") ||
      is_yaml_list(text))
    return read_yaml(std::move(text), path);
  if (is_tunable_op_file(top)) return read_tunable_op_file(text, path);
  if (is_bench_log(text)) return read_bench_log(text, path);
  const std::string name = detail::lowercase(path);
  if (name.ends_with(".yaml") || name.ends_with(".yml")) return read_yaml(std::move(text), path);
  return parse_shapes(text, path);
}

}  // namespace

Input read_input(const std::string& path) {
  Input input = parse_input(detail::read_text(path, Yaml::max_mib), path);
  if (const auto* const sizes = std::get_if<SizeList>(&input)) std::cerr << sizes->notes();
  if (const auto* const logic = std::get_if<Logic>(&input);
      logic != nullptr && !logic->widened.empty()) {
    std::cerr << path << ": " << logic->widened << '\n';
  }
  return input;
}

}  // namespace wavetile::bench
