// The library's reader and writer of names and tuning tables, for _tables.py.
#pragma once

#include <tvm/ffi/function.h>

#include <filesystem>
#include <string>
#include <wavetile/registry/tuning_table.hpp>

namespace wavetile_torch {

inline void require(const wavetile::Status& status) {
  if (!status.ok()) throw tvm::ffi::Error("RuntimeError", status.message(), "");
}

/// Written anew from the parsed name, so none of the text survives. Empty if it is no name.
inline std::string spelled(const std::string& text) {
  const wavetile::detail::ReadName name = wavetile::detail::read_name(text);
  return name.fault == nullptr ? name_of(name.spec) : "";
}

inline std::string device_name(const std::string& text) {
  return wavetile::detail::device_name_from(text);
}

/// A line for each entry, with no quotes and no comments.
inline std::string entries_in(const std::string& path) {
  wavetile::TuningTable table;
  require(table.read(path));
  std::string lines;
  for (const wavetile::TuningEntry& entry : table.entries())
    lines += wavetile::detail::fields_of(entry) + "\n";
  return lines;
}

/// The file keeps its other entries, its comments and its further columns.
inline void add_to_file(const std::string& path, const std::string& text) {
  wavetile::TuningTable table;
  wavetile::TuningTable added;
  if (std::filesystem::exists(path)) require(table.read(path));
  require(added.parse(text));
  for (const wavetile::TuningEntry& entry : added.entries()) require(table.put(entry));
  require(table.write(path));
}

}  // namespace wavetile_torch
