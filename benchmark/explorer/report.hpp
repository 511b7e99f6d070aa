// What `profile` found, as a table, CSV, JSON or a chart.
#pragma once

#include "sweep.hpp"

namespace wavetile::bench {

struct Column {
  const char* key;      ///< In CSV and JSON.
  const char* heading;  ///< In a table or a chart.
  int decimals;
};

enum class Outcome : std::uint8_t { verified, wrong, unsupported };

struct Result {
  std::string name;
  Outcome outcome = Outcome::verified;
  /// The kernel that ran, or else what was the matter.
  std::string note;
  /// One for each column, or fewer. The least first figure is the best.
  std::vector<double> figures{};
  bool is_baseline = false;
};

struct Findings {
  Job job;
  std::vector<Result> results;  ///< The best first.
};

struct Report {
  std::string device;
  std::string baseline;
  std::vector<Column> columns;
  std::vector<Findings> problems;
};

inline std::string fixed(double value, int decimals) {
  char digits[400];
  std::snprintf(digits, sizeof digits, "%.*f", decimals, value);
  return digits;
}

std::string table_of(const Report& report, const Findings& findings);
std::string text_of(const Report& report, Format format);
/// SVG. It shows the instances of one problem, or else the best instance of each.
std::string chart_of(const Report& report);
/// Whether a file begins as one of these does.
bool is_report_or_chart(std::string_view text);

}  // namespace wavetile::bench
