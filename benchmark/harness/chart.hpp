// A chart of horizontal bars, as SVG.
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

  std::string svg = concat(chart_start, width, "\" height=\"", bottom + 12,
                           "\" font-family=\"monospace\" font-size=\"12\">\n<rect width=\"100%\" "
                           "height=\"100%\" fill=\"white\"/>\n",
                           svg_text(12, 22, title, " font-weight=\"bold\""),
                           svg_text(12, 40, subtitle, " fill=\"#555\""));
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

}  // namespace wavetile::bench
