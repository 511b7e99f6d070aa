// The files that hold sizes, told apart by what is in them.
#pragma once

#include <variant>
#include <wavetile/registry/tuning_table.hpp>

#include "tensile.hpp"

namespace wavetile::bench {

using Input = std::variant<TuningTable, Logic, std::vector<NamedSize>>;

inline void throw_unless_ok(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

inline Input read_input(const std::string& path) {
  std::string text = detail::read_text(path, Yaml::max_mib);
  const std::string top = detail::lowercase(path + " " + text.substr(0, 65536));
  const auto has = [&](std::string_view word) { return top.find(word) != std::string::npos; };
  if (has(detail::table_title) || (has("instance") && has("split_k"))) {
    TuningTable table;
    throw_unless_ok(table.parse(text, path));
    return table;
  }
  const std::string_view name = std::string_view(top).substr(0, path.size());
  if (!name.ends_with(".yaml") && !name.ends_with(".yml") && !has("minimumrequiredversion") &&
      !has("benchmarkproblems")) {
    return parse_shapes(text, path);
  }
  const Yaml yaml(std::move(text), path);
  if (is_tensile_config(yaml.root())) return read_tensile_sizes(yaml.root());
  return read_logic(yaml.root());
}

/// What `path` holds before a command writes a table there. Any other file is kept from harm.
inline TuningTable table_at_output(const std::string& path) {
  struct stat file{};
  TuningTable table;
  if (::stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode) || file.st_size == 0) return table;
  if (const Status status = table.read(path); !status.ok()) {
    throw std::runtime_error(status.message() + ". It is left as it is; name another output.");
  }
  return table;
}

}  // namespace wavetile::bench
