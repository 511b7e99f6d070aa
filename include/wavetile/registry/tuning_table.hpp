// Which instance is best for which size, on which device. This header needs no GPU compiler.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include <wavetile/registry/names.hpp>
#include <wavetile/registry/sheet.hpp>
#include <wavetile/registry/table_notes.hpp>
#include <wavetile/tile_order/cost_model.hpp>

namespace wavetile {

/// Fields are only ever added at the end.
struct TuningEntry {
  std::string arch;    ///< gfx942, sm_90a and so on.
  std::string device;  ///< Speeds are comparable only where this is the same.
  Index m = 0;
  Index n = 0;
  Index k = 0;
  Index batch = 1;
  std::string instance;
  int split_k = 0;   ///< As in Options, where 0 leaves it to the library.
  double speed = 0;  ///< GFLOP/s, or 0 if unknown.

  bool operator==(const TuningEntry&) const = default;
};

namespace detail {

inline constexpr Index max_table_extent = Index{1} << 40;
inline constexpr int max_table_split = 1 << 20;
inline constexpr std::size_t max_table_mib = 64;
inline constexpr std::size_t max_device_name = 100;

/// These need no quoting in CSV, C++ or XML.
constexpr bool suits_device_name(char letter) {
  return (lowered(letter) >= 'a' && lowered(letter) <= 'z') || (letter >= '0' && letter <= '9') ||
         std::string_view(" ._-+()/").find(letter) != std::string_view::npos;
}

/// As a table holds it.
inline std::string device_name_from(std::string_view text) {
  std::string name(text.substr(0, max_device_name));
  std::ranges::replace_if(name, [](char letter) { return !suits_device_name(letter); }, ' ');
  return trimmed(name).empty() ? "unknown" : std::string(trimmed(name));
}

/// Spells the entry as it is written. Returns what is wrong with it, or nothing.
inline std::string normalize(TuningEntry& entry) {
  Arch arch{};
  if (!read_word(arch_words, entry.arch, arch)) {
    return concat("arch is ", in_quotes(entry.arch), ", but must be one of ", list_of(arch_words));
  }
  if (entry.device != device_name_from(entry.device)) {
    return concat("device is ", in_quotes(entry.device), ", but must be 1 to ", max_device_name,
                  " letters, digits, inner spaces and ._-+()/");
  }
  const ReadName name = read_name(entry.instance);
  if (name.fault != nullptr)
    return concat("instance ", in_quotes(entry.instance), ": ", name.fault);
  for (const Index extent : {entry.m, entry.n, entry.k, entry.batch}) {
    if (extent < 1 || extent > max_table_extent) return "m, n, k and batch must be from 1 to 2^40";
  }
  if (entry.split_k < stream_k || entry.split_k > max_table_split) {
    return concat("split_k must be from -1 (stream-K) to ", max_table_split);
  }
  if (!std::isfinite(entry.speed) || entry.speed < 0) return "speed must be 0 or more";
  entry.arch = name_of(arch);
  entry.instance = name_of(name.spec);
  return "";
}

/// The same for a product and its transpose, and for all policies.
inline std::string slot_of(const TuningEntry& entry) {
  const Signature signature = read_name(entry.instance).spec.signature;
  const bool transposes = signature.layouts.e == Layout::col_major;
  std::string slot = concat(entry.arch, ",", entry.device, ",", text_of(upright(signature)), ",",
                            transposes ? entry.n : entry.m, ",", transposes ? entry.m : entry.n,
                            ",", entry.k, ",", entry.batch);
  return lowercase(std::move(slot));
}

inline std::string shortest_text(double value) {
  char digits[400];
  return {digits, std::to_chars(digits, std::end(digits), value, std::chars_format::fixed).ptr};
}

inline constexpr std::string_view table_title = "wavetile tuning table version";

/// The number after the title, near the top of `text`. 0 if there is none.
inline int table_version_of(std::string_view text) {
  const std::string top = lowercase(std::string(text.substr(0, 4096)));
  const std::size_t title = top.find(table_title);
  if (title == std::string::npos) return 0;
  const std::string_view rest = trimmed(std::string_view(top).substr(title + table_title.size()));
  int version = 0;
  std::from_chars(rest.data(), rest.data() + rest.size(), version);
  return version;
}

/// The sheet's comments so far, but for the title, which is written anew.
inline Cells take_own_comments(Sheet& sheet) {
  Cells comments = sheet.take_comments();
  std::erase_if(comments, [](const std::string& comment) {
    return key_of(comment) == key_of(concat("#", table_title, table_version_of(comment)));
  });
  return comments;
}

inline std::string fields_of(const TuningEntry& entry) {
  return concat(entry.arch, ",", entry.device, ",", entry.m, ",", entry.n, ",", entry.k, ",",
                entry.batch, ",", entry.instance, ",", entry.split_k, ",",
                shortest_text(entry.speed));
}

inline TuningEntry entry_in(Sheet& sheet) {
  const auto extent = [&](const char* name) { return sheet.integer(name, 1, max_table_extent); };
  TuningEntry entry{std::string(sheet.text("arch")),
                    std::string(sheet.text("device")),
                    extent("m"),
                    extent("n"),
                    extent("k"),
                    extent("batch"),
                    std::string(sheet.text("instance")),
                    static_cast<int>(sheet.integer("split_k", stream_k, max_table_split)),
                    sheet.real("speed")};
  if (const std::string fault = normalize(entry); !fault.empty()) sheet.refuse(fault);
  return entry;
}

}  // namespace detail

/// At most one entry for each device, kind of GEMM and size. A product and its transpose are the
/// same size. A call that fails leaves the table, or the file, as it was. The comments and further
/// columns that were read are written again, and stay with a row whose entry is replaced.
class TuningTable {
 public:
  static constexpr int version = 1;

  /// In the order in which they were first put.
  [[nodiscard]] std::span<const TuningEntry> entries() const { return entries_; }

  /// The entry that `put(like)` would replace, or null.
  [[nodiscard]] const TuningEntry* find(TuningEntry like) const {
    if (!detail::normalize(like).empty()) return nullptr;
    const auto found = slots_.find(detail::slot_of(like));
    return found == slots_.end() ? nullptr : &entries_[found->second];
  }

  [[nodiscard]] Status put(TuningEntry entry) {
    if (const std::string fault = detail::normalize(entry); !fault.empty()) {
      return detail::failure(StatusCode::invalid_option, "tuning entry: ", fault);
    }
    entries_[place_for(entry)] = entry;
    return {};
  }

  /// Adds the other's comments and further columns, to the rows for the same device and size. A row
  /// that has fields of its own, and no place here, becomes a comment.
  void add_notes(const TuningTable& other) {
    const detail::TableNotes theirs = other.notes_;
    detail::add_comments(notes_.top, theirs.top);
    const std::vector<std::size_t> columns = notes_.add_columns(theirs.columns);
    detail::Cells homeless;
    for (const auto& [number, row] : theirs.rows) {
      const TuningEntry& entry = other.entries_[number];
      if (const auto slot = slots_.find(detail::slot_of(entry)); slot != slots_.end()) {
        detail::RowNotes& own = notes_.rows[slot->second];
        detail::add_comments(own.comments, row.comments);
        for (const auto& [column, cell] : row.cells) own.add_cell(columns[column], cell);
        continue;
      }
      homeless.insert(homeless.end(), row.comments.begin(), row.comments.end());
      if (row.cells.empty()) continue;
      homeless.push_back("# " + detail::fields_of(entry) + row.fields(columns.size()));
      std::ranges::replace(homeless.back(), '\n', ' ');
    }
    homeless.insert(homeless.end(), theirs.bottom.begin(), theirs.bottom.end());
    detail::add_comments(notes_.bottom, homeless);
  }

  /// Replaces the entries by those of a file's text. Messages call it `source`.
  [[nodiscard]] Status parse(std::string_view text, const std::string& source = "table") try {
    *this = parsed(detail::as_text(text, source), source);
    return {};
  } catch (const detail::FileError& error) {
    return error.status();
  }

  [[nodiscard]] Status read(const std::string& path) try {
    return parse(detail::read_text(path, detail::max_table_mib), path);
  } catch (const detail::FileError& error) {
    return error.status();
  }

  [[nodiscard]] std::string text() const {
    std::string lines = detail::concat(
        "# ", detail::table_title, " ", version, "\n", detail::lines_of(notes_.top),
        "arch,device,m,n,k,batch,instance,split_k,speed", notes_.header_fields(), "\n");
    const detail::RowNotes none;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      const auto found = notes_.rows.find(i);
      const detail::RowNotes& row = found == notes_.rows.end() ? none : found->second;
      lines += detail::concat(detail::lines_of(row.comments), detail::fields_of(entries_[i]),
                              row.fields(notes_.columns.size()), "\n");
    }
    return lines + detail::lines_of(notes_.bottom);
  }

  /// Atomically.
  [[nodiscard]] Status write(const std::string& path) const try {
    const std::string lines = text();
    if (lines.size() > detail::max_table_mib << 20) {
      detail::refuse_content(path, ": a table takes at most ", detail::max_table_mib, " MiB");
    }
    detail::write_atomically(path, lines);
    return {};
  } catch (const detail::FileError& error) {
    return error.status();
  }

 private:
  /// Adds the entry if its slot is empty.
  std::size_t place_for(const TuningEntry& entry) {
    const auto [slot, is_new] = slots_.emplace(detail::slot_of(entry), entries_.size());
    if (is_new) entries_.push_back(entry);
    return slot->second;
  }

  static TuningTable parsed(std::string_view text, const std::string& source) {
    const int found = detail::table_version_of(text);
    if (found < 1) {
      detail::refuse_content(source, ":1: it is no tuning table, which begins with '# ",
                             detail::table_title, " ", version, "'");
    }
    if (found > version) {
      detail::refuse_content(source, ":1: it has version ", found,
                             ", and this release of Wavetile reads up to version ", version);
    }
    detail::Sheet sheet(text, source,
                        {"arch", "device", "m", "n", "k", "batch", "instance", "split_k", "speed"});
    TuningTable table;
    table.notes_.top = detail::take_own_comments(sheet);
    for (std::size_t i = 0; i < sheet.header().size(); ++i) {
      if (!sheet.is_required(i)) table.notes_.columns.push_back(sheet.header()[i]);
    }
    std::vector<int> lines;
    while (sheet.next()) {
      const TuningEntry entry = detail::entry_in(sheet);
      const std::size_t place = table.place_for(entry);
      if (place == lines.size()) lines.push_back(sheet.line());
      if (table.entries_[place] != entry) {
        sheet.refuse("line ", lines[place], " has another entry for this device and size");
      }
      table.read_notes(sheet, place);
    }
    table.notes_.bottom = detail::take_own_comments(sheet);
    return table;
  }

  void read_notes(detail::Sheet& sheet, std::size_t place) {
    const detail::Cells comments = detail::take_own_comments(sheet);
    if (!comments.empty()) detail::add_comments(notes_.rows[place].comments, comments);
    for (std::size_t i = 0, column = 0; i < sheet.cells().size(); ++i) {
      if (!sheet.is_required(i)) notes_.rows[place].add_cell(column++, sheet.cells()[i]);
    }
  }

  std::vector<TuningEntry> entries_;
  std::map<std::string, std::size_t> slots_;
  detail::TableNotes notes_;
};

}  // namespace wavetile
