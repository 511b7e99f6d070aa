// yaml-cpp holds every token of a list in brackets, at 100 bytes each, for as long as that list
// could turn out to be a key. The value of a key cannot, so each long one is made the value of a
// marker.
#pragma once

#include <algorithm>
#include <string>
#include <vector>
#include <wavetile/registry/files.hpp>

namespace wavetile::bench {

/// A map with just this key stands for its value.
inline constexpr std::string_view long_bracket_key = "wavetile-long-bracket";

class LongBrackets {
 public:
  /// It also counts their depth, which yaml-cpp would report only after the last has closed.
  LongBrackets(std::string_view text, const std::string& file, int line, std::size_t max_depth)
      : text_(text) {
    for (; at_ < text.size(); ++at_) {
      line += text[at_] == '\n' ? 1 : 0;
      step(text[at_]);
      if (open_.size() > max_depth)
        detail::refuse_content(file, ":", line, ": it nests deeper than the limit of ", max_depth);
    }
    while (!open_.empty()) close();
    std::ranges::sort(places_);
  }

  [[nodiscard]] std::string marked_text() const {
    std::string marked;
    std::size_t copied = 0;
    for (const std::size_t place : places_) {
      marked.append(text_.substr(copied, place - copied)).append(long_bracket_key).append(": ");
      copied = place;
    }
    return marked.append(text_.substr(copied));
  }

 private:
  static constexpr std::size_t none = std::string_view::npos;
  static constexpr std::size_t longest_unmarked = 65536;

  [[nodiscard]] bool follows(std::string_view letters) const {
    return at_ == 0 || letters.find(text_[at_ - 1]) != none;
  }

  void skip_until(std::string_view letters) {
    at_ = std::min(text_.find_first_of(letters, at_ + 1), text_.size()) - 1;
  }

  void step(char letter) {
    if (letter == '\n' && open_.empty()) {
      may_be_key_ = true;
      properties_ = none;
    }
    if (letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n') return;
    const bool begins_word = follows(" \t\n[{,");
    if (begins_word && letter == '#') {
      skip_until("\n");
      return;
    }
    if (begins_word && (letter == '&' || letter == '!')) {
      properties_ = std::min(properties_, at_);
      skip_until(" \t\n[]{},");
      return;
    }
    if (letter == '[' || letter == '{')
      open_.push_back(may_be_key_ ? std::min(properties_, at_) : none);
    if ((letter == ']' || letter == '}') && !open_.empty()) close();
    if (begins_word && (letter == '"' || letter == '\'')) {
      skip_until(letter == '"' ? "\"\n" : "'\n");
      if (text_.substr(at_ + 1).starts_with(letter)) ++at_;
    }
    may_be_key_ = open_.empty() ? may_be_key_ && begins_word && letter == '-'
                                : letter == '[' || letter == ',';
    properties_ = none;
  }

  void close() {
    if (open_.back() != none && at_ - open_.back() > longest_unmarked)
      places_.push_back(open_.back());
    open_.pop_back();
  }

  std::string_view text_;
  std::size_t at_ = 0;
  bool may_be_key_ = true;
  /// Where the anchor or tag of the next value begins.
  std::size_t properties_ = none;
  /// For each open bracket, where its marker would stand.
  std::vector<std::size_t> open_;
  std::vector<std::size_t> places_;
};

}  // namespace wavetile::bench
