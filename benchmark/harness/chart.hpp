// Charts of bars and of points, as SVG.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>
#include <wavetile/registry/files.hpp>

namespace wavetile::bench {

struct Bar {
  std::string label;
  double value;
  std::string value_text;
  bool is_grey = false;
};

inline constexpr std::string_view chart_start =
    R"(<svg xmlns="http://www.w3.org/2000/svg" width=")";

/// Any text is safe here.
inline std::string svg_text(long x, long y, std::string_view text, const char* attributes = "") {
  std::string element = detail::concat("<text x=\"", x, "\" y=\"", y, "\"", attributes, ">");
  for (const char letter : detail::printable(text)) {
    const bool is_special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    element += is_special ? detail::concat("&#", int{letter}, ";") : std::string(1, letter);
  }
  return element + "</text>\n";
}

inline std::string svg_head(long width, long height, const std::string& title,
                            const std::string& subtitle) {
  return detail::concat(chart_start, width, "\" height=\"", height,
                        "\" font-family=\"monospace\" font-size=\"12\">\n<rect width=\"100%\" "
                        "height=\"100%\" fill=\"white\"/>\n",
                        svg_text(12, 22, title, " font-weight=\"bold\""),
                        svg_text(12, 40, subtitle, " fill=\"#555\""));
}

/// A dashed line stands at `mark`, unless that is 0.
inline std::string bar_chart(const std::string& title, const std::string& subtitle,
                             const std::vector<Bar>& bars, double mark = 0) {
  using detail::concat;
  constexpr long top = 56;
  constexpr long row = 18;
  constexpr long longest_bar = 400;
  const auto width_of = [](const std::string& text) {
    return std::lround(7.3 * static_cast<double>(text.size()));
  };
  long left = 20;
  double largest = mark;
  for (const Bar& bar : bars) {
    left = std::max(left, width_of(bar.label) + 20);
    largest = std::max(largest, bar.value);
  }
  const auto length_of = [&](double value) {
    return largest > 0 ? std::lround(value / largest * longest_bar) : 0;
  };
  const long bottom = top + row * static_cast<long>(bars.size());
  const long width =
      std::max({left + longest_bar + 100, width_of(title) + 24, width_of(subtitle) + 24});

  std::string svg = svg_head(width, bottom + 12, title, subtitle);
  long y = top;
  for (const Bar& bar : bars) {
    svg += concat(svg_text(left - 8, y + 12, bar.label, " text-anchor=\"end\""), "<rect x=\"", left,
                  "\" y=\"", y + 2, "\" width=\"", length_of(bar.value), "\" height=\"", row - 4,
                  "\" fill=\"", bar.is_grey ? "#999" : "#2a6fb0", "\"/>\n",
                  svg_text(left + std::max(length_of(bar.value), length_of(mark)) + 6, y + 12,
                           bar.value_text));
    y += row;
  }
  if (mark > 0) {
    svg += concat("<path d=\"M", left + length_of(mark), " ", top - 2, "V", bottom + 2,
                  "\" stroke=\"black\" stroke-dasharray=\"3\"/>\n");
  }
  return svg + "</svg>\n";
}

struct Point {
  double count;
  double ratio;
};

/// Counts from 1 to 16384 lie on a logarithmic axis. Ratios below 1 are red.
inline std::string ratio_chart(const std::string& title, const std::string& subtitle,
                               const std::string& unit, const std::vector<Point>& points) {
  using detail::concat;
  constexpr long left = 52;
  constexpr long top = 56;
  constexpr long width = 630;
  constexpr long height = 300;
  long lowest = 9;  // In tenths.
  long highest = 11;
  for (const Point& point : points) {
    lowest = std::min(lowest, std::lround(std::floor(10 * point.ratio)));
    highest = std::max(highest, std::lround(std::ceil(10 * point.ratio)));
  }
  const auto x_of = [](double count) { return left + std::lround(std::log2(count) / 14 * width); };
  const auto y_of = [&](double tenths) {
    return top + std::lround((static_cast<double>(highest) - tenths) /
                             static_cast<double>(highest - lowest) * height);
  };
  std::string svg = svg_head(left + width + 30, top + height + 44, title, subtitle);
  for (long tenths = lowest; tenths <= highest; ++tenths) {
    const long y = y_of(static_cast<double>(tenths));
    svg += concat(
        "<path d=\"M", left, " ", y, "h", width, "\" stroke=\"", tenths == 10 ? "black" : "#ddd",
        "\"/>\n",
        svg_text(left - 8, y + 4, concat(tenths / 10, ".", tenths % 10), " text-anchor=\"end\""));
  }
  for (long count = 1; count <= 16384; count *= 4) {
    svg += svg_text(x_of(static_cast<double>(count)), top + height + 18, concat(count),
                    " text-anchor=\"middle\"");
  }
  svg += svg_text(left + width / 2, top + height + 36, unit, " text-anchor=\"middle\"");
  for (const Point& point : points) {
    svg += concat("<circle cx=\"", x_of(point.count), "\" cy=\"", y_of(10 * point.ratio),
                  R"(" r="3" fill=")", point.ratio < 1 ? "#c0392b" : "#2a6fb0", "\"/>\n");
  }
  return svg + "</svg>\n";
}

}  // namespace wavetile::bench
