// The table at the end of a run, and its chart.
#pragma once

#include <cmath>
#include <iomanip>
#include <sstream>
#include <wavetile/sm90/target/rules.hpp>

#include "cases.hpp"
#include "harness/chart.hpp"
#include "harness/text_table.hpp"

namespace wavetile::bench {

struct Result {
  Row row;
  double bytes = 0;
  double seconds = 0;
  /// 0 if there is no peer.
  double peer_seconds = 0;

  [[nodiscard]] double best_rate() const {
    return row.problem.size.flops() /
           (peer_seconds > 0 ? std::min(seconds, peer_seconds) : seconds);
  }
};

class Summary {
 public:
  Summary(double copy_bandwidth, std::vector<Line> lines)
      : copy_bandwidth_(copy_bandwidth), lines_(std::move(lines)) {}

  void add(Result result) { results_.push_back(std::move(result)); }

  [[nodiscard]] std::string table() const {
    TextTable table(4);
    table.add({"cases", "ratio", "worst", "of limit", "work", "worst case"});
    for (const Figures& line : lines()) {
      table.add({std::to_string(line.cases), text_of(line.ratio), text_of(line.worst),
                 text_of(line.share), line.title, line.worst_case});
    }
    return table.text();
  }

  [[nodiscard]] std::string chart(const std::string& peer, const std::string& device) const {
    std::vector<Bar> bars;
    for (const Figures& line : lines()) {
      if (line.ratio > 0) {
        bars.push_back({line.title, line.ratio, text_of(line.ratio), line.ratio < 1});
      }
    }
    return bar_chart(detail::concat("The time of ", peer, " over Wavetile's"), device, bars, 1);
  }

  /// Each forward product in bf16, against its tokens.
  [[nodiscard]] std::string token_chart(const std::string& peer, const std::string& device) const {
    std::vector<Point> points;
    for (const Result& result : results_) {
      if (!result.row.group.ends_with("_tokens") || result.peer_seconds == 0) continue;
      points.push_back(
          {static_cast<double>(result.row.problem.size.m), result.peer_seconds / result.seconds});
    }
    return ratio_chart(detail::concat("The time of ", peer, " over Wavetile's, in bf16"), device,
                       "tokens", points);
  }

 private:
  /// What could not be measured is 0.
  struct Figures {
    std::string title;
    int cases = 0;
    double ratio = 0;
    double worst = 0;
    std::string worst_case{};
    double share = 0;
  };

  /// The multipliers that differ in their rates.
  enum class Unit : std::uint8_t { half, fp8, mx, fp32, tf32, split };

  static Unit unit_of(const Signature& signature) {
    const detail::InputType& input = signature.types.a;
    if (input.scales == detail::Scales::mx) return Unit::mx;
    if (input.element != detail::ElementType::fp32) {
      return is_narrow(input.element) ? Unit::fp8 : Unit::half;
    }
    if (signature.math == Math::split_bf16) return Unit::split;
    return signature.math == Math::tf32 ? Unit::tf32 : Unit::fp32;
  }

  static std::string text_of(double figure) {
    std::ostringstream text;
    text << std::fixed << std::setprecision(3) << figure;
    return figure > 0 ? text.str() : "-";
  }

  static double geometric_mean(const std::vector<double>& values) {
    double logs = 0;
    for (const double value : values) logs += std::log(value);
    return values.empty() ? 0 : std::exp(logs / static_cast<double>(values.size()));
  }

  /// The best that either side reached on a large problem, or 0 if a filter left those out.
  [[nodiscard]] double matrix_limit(Unit unit) const {
    double best = 0;
    for (const Result& result : results_) {
      if (result.row.problem.size.flops() < 1e11) continue;
      const Unit own = unit_of(result.row.problem.signature);
      if (own == unit || (own == Unit::half && unit == Unit::mx)) {
        best = std::max(best, result.best_rate());
      } else if (own == Unit::half && unit == Unit::split) {
        best = std::max(best, result.best_rate() / detail::sm90::product_count(Math::split_bf16));
      }
    }
    return best;
  }

  /// Of whichever limit is nearer.
  [[nodiscard]] double share_of_limit(const Result& result) const {
    const Case& problem = result.row.problem;
    const double rate = matrix_limit(unit_of(problem.signature));
    if (rate == 0 || result.row.rival != Rival::vendor) return 0;
    return std::max(result.bytes / copy_bandwidth_, problem.size.flops() / rate) / result.seconds;
  }

  [[nodiscard]] Figures figures_of(const Line& line) const {
    Figures figures{line.title};
    std::vector<double> ratios;
    std::vector<double> shares;
    for (const Result& result : results_) {
      if (!line.has(result.row)) continue;
      ++figures.cases;
      shares.push_back(share_of_limit(result));
      if (result.peer_seconds == 0) continue;
      ratios.push_back(result.peer_seconds / result.seconds);
      if (ratios.size() > 1 && ratios.back() >= figures.worst) continue;
      figures.worst = ratios.back();
      figures.worst_case = result.row.name;
    }
    figures.ratio = geometric_mean(ratios);
    figures.share = geometric_mean(shares);
    return figures;
  }

  [[nodiscard]] std::vector<Figures> lines() const {
    std::vector<Figures> all;
    for (const Line& line : lines_) {
      if (Figures figures = figures_of(line); figures.cases > 0) all.push_back(std::move(figures));
    }
    return all;
  }

  double copy_bandwidth_;
  std::vector<Line> lines_;
  std::vector<Result> results_;
};

}  // namespace wavetile::bench
