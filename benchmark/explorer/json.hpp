// JSON within limits, whose values know their place in the file.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>
#include <wavetile/registry/numbers.hpp>

namespace wavetile::bench {

using detail::lowercase;

/// Comments are allowed. A repeated key is not, as one of its values would be lost.
inline nlohmann::json read_json(const std::string& path) {
  using Event = nlohmann::json::parse_event_t;
  constexpr int max_depth = 16;
  std::vector<std::set<std::string>> open_objects;
  const auto watch = [&](int depth, Event event, const nlohmann::json& value) {
    if (depth > max_depth)
      detail::refuse_content(path, ": it nests deeper than the limit of ", max_depth);
    if (event == Event::object_start) open_objects.emplace_back();
    if (event == Event::object_end) open_objects.pop_back();
    if (event == Event::key && !open_objects.back().insert(lowercase(value)).second &&
        !value.get<std::string>().starts_with('_')) {
      detail::refuse_content(path, ": the key ", detail::in_quotes(value.get<std::string>()),
                             " stands twice in one object");
    }
    return true;
  };
  try {
    return nlohmann::json::parse(detail::read_text(path, 1), watch, true, true);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    detail::refuse_content(path, ": ", detail::printable(message.substr(message.find(' ') + 1)));
  }
}

class JsonValue {
 public:
  JsonValue(const nlohmann::json& value, const std::string& file, std::string place = "")
      : value_(&value), file_(&file), place_(std::move(place)) {}

  [[nodiscard]] bool is_object() const { return value_->is_object(); }
  [[nodiscard]] std::string where() const { return *file_ + (place_.empty() ? "" : ": ") + place_; }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    detail::refuse_content(where(), ": ", parts...);
  }

  /// In lower case, and without those that begin with _ or $, which are remarks.
  [[nodiscard]] std::vector<std::string> keys() const {
    std::vector<std::string> all;
    for (const auto& item : object().items()) {
      if (item.key().find_first_of("_$") != 0) all.push_back(lowercase(item.key()));
    }
    return all;
  }

  /// Null counts as absent.
  [[nodiscard]] std::optional<JsonValue> find(std::string_view key) const {
    for (const auto& item : object().items()) {
      if (detail::is_same_word(item.key(), key) && !item.value().is_null()) {
        return JsonValue(item.value(), *file_,
                         detail::concat(place_, place_.empty() ? "" : ".", key));
      }
    }
    return {};
  }

  [[nodiscard]] JsonValue at(std::string_view key) const {
    std::optional<JsonValue> found = find(key);
    if (!found) refuse(key, " is missing");
    return *found;
  }

  /// The items of a list, or else the value itself.
  [[nodiscard]] std::vector<JsonValue> items() const {
    if (!value_->is_array()) return {*this};
    std::vector<JsonValue> all;
    for (const nlohmann::json& item : *value_) {
      all.emplace_back(item, *file_, detail::concat(place_, "[", all.size(), "]"));
    }
    return all;
  }

  /// Of a string, a number or a boolean.
  [[nodiscard]] std::string text() const {
    if (value_->is_structured() || value_->is_null()) {
      refuse("it is ", value_->is_null() ? "" : "an ", value_->type_name(),
             ", but must be a single value");
    }
    return value_->is_string() ? std::string(detail::trimmed(value_->get<std::string>()))
                               : value_->dump();
  }

  [[nodiscard]] int integer(int least, int most) const {
    Index value = 0;
    if (!detail::read_integer(text(), value) || value < least || value > most) {
      refuse("it is ", detail::in_quotes(text()), ", but must be a whole number from ", least,
             " to ", most);
    }
    return static_cast<int>(value);
  }

  [[nodiscard]] bool is_string() const { return value_->is_string(); }

 private:
  [[nodiscard]] const nlohmann::json& object() const {
    if (!is_object()) refuse("it must be an object, in braces");
    return *value_;
  }

  const nlohmann::json* value_;
  const std::string* file_;
  std::string place_;
};

}  // namespace wavetile::bench
