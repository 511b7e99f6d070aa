// libyaml's parser, with errors that name the file, the place and the cause.
#pragma once

#include <yaml.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <wavetile/registry/csv.hpp>
#include <wavetile/registry/numbers.hpp>

namespace wavetile::bench {

struct YamlEvent {
  yaml_event_type_t type;
  int line;
  int column;
  /// That it defines, or that an alias refers to.
  std::string anchor{};
  std::string text{};
  bool is_null = false;

  [[nodiscard]] bool ends_collection() const {
    return type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
  }
};

class YamlEvents {
 public:
  YamlEvents(std::string text, const std::string& file, int first_line)
      : text_(with_plain_spaces(as_utf8(std::move(text)))), file_(file), first_line_(first_line) {
    if (text_.find('\n') == std::string::npos) std::ranges::replace(text_, '\r', '\n');
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const yaml_char_t*>(text_.data()),
                                 text_.size());
  }
  YamlEvents(const YamlEvents&) = delete;
  YamlEvents& operator=(const YamlEvents&) = delete;
  ~YamlEvents() { yaml_parser_delete(&parser_); }

  /// Throws a FileError.
  YamlEvent next() {
    yaml_event_t raw;
    if (yaml_parser_parse(&parser_, &raw) == 0) refuse();
    const std::unique_ptr<yaml_event_t, void (*)(yaml_event_t*)> owner(&raw, yaml_event_delete);
    YamlEvent event{raw.type, line_of(raw.start_mark), static_cast<int>(raw.start_mark.column) + 1};
    if (const yaml_char_t* const anchor = anchor_of(raw))
      event.anchor = reinterpret_cast<const char*>(anchor);
    if (raw.type == YAML_SCALAR_EVENT) {
      event.text.assign(reinterpret_cast<const char*>(raw.data.scalar.value),
                        raw.data.scalar.length);
      event.is_null = raw.data.scalar.plain_implicit != 0 && means_null(event.text);
    }
    return event;
  }

 private:
  /// libyaml would refuse a comment in another encoding. JSON's writer replaces such bytes.
  static std::string as_utf8(std::string bytes) {
    using nlohmann::json;
    return json::parse(json(std::move(bytes)).dump(-1, ' ', false, json::error_handler_t::replace));
  }

  /// Text that is pasted from a web page has no-break spaces.
  static std::string with_plain_spaces(std::string_view text) {
    std::string plain;
    for (std::size_t at = 0; (at = text.find(detail::no_break_space)) != std::string_view::npos;) {
      plain.append(text.substr(0, at)).push_back(' ');
      text.remove_prefix(at + detail::no_break_space.size());
    }
    return plain.append(text);
  }

  static bool means_null(std::string_view text) {
    return text.empty() || text == "~" || text == "null" || text == "Null" || text == "NULL";
  }

  static const yaml_char_t* anchor_of(const yaml_event_t& event) {
    switch (event.type) {
      case YAML_ALIAS_EVENT: return event.data.alias.anchor;
      case YAML_SCALAR_EVENT: return event.data.scalar.anchor;
      case YAML_SEQUENCE_START_EVENT: return event.data.sequence_start.anchor;
      case YAML_MAPPING_START_EVENT: return event.data.mapping_start.anchor;
      default: return nullptr;
    }
  }

  [[nodiscard]] int line_of(const yaml_mark_t& mark) const {
    return first_line_ + static_cast<int>(mark.line);
  }

  [[nodiscard]] int line_at(std::size_t offset) const {
    const std::string_view before = std::string_view(text_).substr(0, offset);
    return first_line_ + static_cast<int>(std::ranges::count(before, '\n'));
  }

  /// libyaml's messages do not show the character that they mean.
  [[nodiscard]] std::string hint_for(const yaml_mark_t& mark) const {
    std::string_view rest = text_;
    for (std::size_t i = 0; i < mark.line; ++i) detail::take_line(rest);
    const std::string_view line = detail::take_line(rest);
    if (line.find('\t') == mark.column) return ". Indent with spaces, not tabs";
    return ", in " + detail::in_quotes(detail::trimmed(line));
  }

  [[noreturn]] void refuse() const {
    if (parser_.error == YAML_MEMORY_ERROR) throw std::bad_alloc();
    std::string cause = detail::concat(": it is not YAML: ", parser_.problem);
    if (parser_.error == YAML_READER_ERROR)
      detail::refuse_content(file_, ":", line_at(parser_.problem_offset), cause);
    const yaml_mark_t& mark = parser_.problem_mark;
    if (parser_.context != nullptr && parser_.context_mark.line != mark.line)
      cause += detail::concat(" ", parser_.context, " from line ", line_of(parser_.context_mark));
    // libyaml puts the end of the text on a line after the last.
    if (const int last = line_at(text_.size() - 1); line_of(mark) > last)
      detail::refuse_content(file_, ":", last, cause, ". Is it cut short?");
    detail::refuse_content(file_, ":", line_of(mark), ":", mark.column + 1, cause, hint_for(mark));
  }

  std::string text_;
  const std::string& file_;
  int first_line_;
  yaml_parser_t parser_{};
};

}  // namespace wavetile::bench
