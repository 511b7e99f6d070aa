// The files that commands write. None replaces what a user would miss, and each is written whole or
// not at all. These functions throw.
#pragma once

#include <functional>
#include <string>
#include <vector>
#include <wavetile/registry/tuning_table.hpp>

namespace wavetile::bench {

bool is_same_file(const std::string& path, const std::string& other);

/// Before the work, whose results would else be lost.
void require_writable(const std::string& path, const std::vector<std::string>& inputs = {});

/// What `path` holds before a command writes a table there. Any other file is refused.
TuningTable table_at_output(const std::string& path);

/// Reads, changes and writes the table, while other commands wait their turn. Returns its count of
/// entries.
std::size_t update_table(const std::string& path, const std::function<void(TuningTable&)>& change);

/// Refuses a file that holds anything but an earlier report or chart.
void require_no_other_content(const std::string& path);
void write_report(const std::string& path, std::string_view text);

}  // namespace wavetile::bench
