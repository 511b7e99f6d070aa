// Numbers as people and spreadsheets write them.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>
#include <string_view>
#include <wavetile/registry/files.hpp>
#include <wavetile/registry/words.hpp>

namespace wavetile::detail {

inline constexpr std::string_view no_break_space = "\xc2\xa0";

/// A byte order mark counts as a space, since joining files leaves one in the middle.
inline std::string_view trimmed(std::string_view text) {
  const auto trim = [&](std::string_view space) {
    const std::size_t length = text.size();
    if (text.starts_with(space)) text.remove_prefix(space.size());
    if (text.ends_with(space)) text.remove_suffix(space.size());
    return text.size() < length;
  };
  while (trim(" ") || trim("\t") || trim(no_break_space) || trim(byte_order_mark)) {
  }
  return text;
}

inline std::size_t leading_digits(std::string_view text) {
  return min(text.find_first_not_of("0123456789"), text.size());
}

/// Finite, and not negative.
inline bool read_real(std::string_view text, double& value) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() && std::isfinite(value) &&
         value >= 0;
}

/// "96.0" and "9.6e1" are whole too. "1.000" could be a thousand, and is no integer here.
inline bool read_integer(std::string_view text, Index& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc{} && end == text.data() + text.size()) return true;
  const bool is_negative = text.starts_with('-');
  double real = 0;
  if (text.ends_with(".000") || !read_real(text.substr(is_negative ? 1 : 0), real)) return false;
  if (real > 0x1p53 || real != std::floor(real)) return false;
  value = static_cast<Index>(is_negative ? -real : real);
  return true;
}

/// A spreadsheet's number, whose marks depend on its country.
struct LocalNumber {
  std::string plain;  ///< With no marks of thousands, and with a decimal point.
  char decimal_mark = 0;
  /// As in "25,617", where that mark could also stand for thousands.
  bool is_ambiguous = false;

  explicit LocalNumber(std::string_view text) {
    const std::size_t lead = leading_digits(text);
    plain = text.substr(0, lead);
    text.remove_prefix(lead);
    if (lead >= 1 && lead <= 3 && plain[0] != '0') take_thousands(text);
    if (text.starts_with('.') || text.starts_with(',')) {
      decimal_mark = text[0];
      plain += '.';
      text.remove_prefix(1);
    }
    plain += text;
  }

  /// A spreadsheet shows 1024 as 1.02E+03, and saves what it shows.
  [[nodiscard]] bool may_be_rounded() const {
    return plain.size() == 8 && plain[1] == '.' && plain.compare(4, 2, "E+") == 0 &&
           plain.compare(6, 2, "02") > 0;
  }

 private:
  void take_thousands(std::string_view& text) {
    const std::string_view marks[] = {",", ".", " ", "'", no_break_space, "\xe2\x80\xaf"};
    for (const std::string_view mark : marks) {
      std::string groups;
      std::string_view rest = text;
      for (; rest.starts_with(mark) && leading_digits(rest.substr(mark.size())) == 3;
           rest.remove_prefix(mark.size() + 3)) {
        groups += rest.substr(mark.size(), 3);
      }
      if (groups.empty() || rest.starts_with(mark)) continue;
      const bool has_fraction = rest.starts_with('.') || rest.starts_with(',');
      if ((mark == "," || mark == ".") && groups.size() == 3 && !has_fraction) {
        is_ambiguous = rest.empty();
      } else {
        plain += groups;
        text = rest;
      }
      return;
    }
  }
};

}  // namespace wavetile::detail
