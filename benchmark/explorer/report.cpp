#include "report.hpp"

#include <nlohmann/json.hpp>
#include <wavetile/registry/csv.hpp>

#include "../harness/chart.hpp"
#include "../harness/text_table.hpp"

namespace wavetile::bench {
namespace {

using Json = nlohmann::ordered_json;

const char* word_for(Outcome outcome) {
  if (outcome == Outcome::verified) return "verified";
  return outcome == Outcome::wrong ? "wrong" : "unsupported";
}

/// One flat record for each result.
Json records_of(const Report& report) {
  Json records = Json::array();
  for (const auto& [job, results] : report.problems) {
    const auto [m, n, k, batch] = job.problem.size;
    for (const Result& result : results) {
      Json record{{"device", report.device},
                  {"name", job.name},
                  {"kind", text_of(job.problem.signature)},
                  {"m", m},
                  {"n", n},
                  {"k", k},
                  {"batch", batch},
                  {"instance", result.name},
                  {"outcome", word_for(result.outcome)}};
      for (std::size_t i = 0; i < report.columns.size(); ++i) {
        const auto [key, heading, decimals] = report.columns[i];
        record[key] =
            i < result.figures.size() ? Json::parse(fixed(result.figures[i], decimals)) : Json();
      }
      record["note"] = result.note;
      records.push_back(record);
    }
  }
  return records;
}

std::string csv_field(const Json& value) {
  if (!value.is_string()) return value.is_null() ? "" : value.dump();
  std::string text = value;
  // A spreadsheet would take it for a formula.
  if (text.find_first_of("=+-@") == 0) text.insert(0, "'");
  return detail::csv_field(text);
}

std::string csv_of(const Json& records) {
  std::string header;
  std::string rows;
  for (const Json& record : records) {
    header.clear();
    for (const auto& item : record.items()) {
      header += item.key() + ",";
      rows += csv_field(item.value()) + ",";
    }
    header.back() = rows.back() = '\n';
  }
  return header + rows;
}

}  // namespace

std::string table_of(const Report& report, const Findings& findings) {
  TextTable table(report.columns.size());
  TextTable::Row headings;
  for (const Column& column : report.columns) headings.emplace_back(column.heading);
  headings.insert(headings.end(), {"result", "instance", "note"});
  table.add(headings);
  for (const Result& result : findings.results) {
    TextTable::Row row(report.columns.size(), "-");
    for (std::size_t i = 0; i < result.figures.size(); ++i)
      row[i] = fixed(result.figures[i], report.columns[i].decimals);
    row.insert(row.end(), {result.outcome == Outcome::wrong ? "WRONG" : word_for(result.outcome),
                           result.name, result.note});
    table.add(row);
  }
  return detail::concat(text_of(findings.job), " on ", report.device, "\n", table.text(), "\n");
}

std::string text_of(const Report& report, Format format) {
  if (format == Format::json)
    return records_of(report).dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  if (format == Format::csv) return csv_of(records_of(report));
  std::string tables;
  for (const Findings& findings : report.problems) tables += table_of(report, findings);
  return tables;
}

std::string chart_of(const Report& report) {
  const bool is_single = report.problems.size() == 1;
  const bool has_times = std::string_view(report.columns[0].key) == "us";
  const bool shows_ratio = has_times && !is_single && !report.baseline.empty();
  const std::size_t shown = shows_ratio ? 3 : has_times ? 1 : 0;
  const Column& column = report.columns[shown];
  std::vector<Bar> bars;
  for (const auto& [job, results] : report.problems) {
    for (const Result& result : results) {
      if (result.figures.size() <= shown || (result.is_baseline && !is_single)) continue;
      const double value = result.figures[shown];
      bars.push_back({is_single          ? result.name
                      : job.name.empty() ? text_of(job)
                                         : job.name,
                      value, fixed(value, column.decimals), result.is_baseline});
      if (!is_single) break;
    }
  }
  return bar_chart(
      detail::concat(
          is_single ? text_of(report.problems[0].job) : "The best instance for each problem",
          " on ", report.device),
      shows_ratio ? report.baseline + "'s time over Wavetile's"
                  : detail::concat(
                        column.heading,
                        has_times ? "" : ": a count from the simulator, and no measure of speed"),
      bars, shows_ratio ? 1 : 0);
}

bool is_report_or_chart(std::string_view text) {
  if (text.starts_with(chart_start) || text.starts_with("device,name,kind,m,n,k,") ||
      text.starts_with("[\n  {\n    \"device\": ")) {
    return true;
  }
  detail::take_line(text);
  const std::string_view headings = detail::take_line(text);
  return headings.find("  result  ") != std::string_view::npos && headings.ends_with("  note");
}

}  // namespace wavetile::bench
