// rocblas-bench and hipblaslt-bench: their command lines, their YAML, and the results.
#include <sstream>

#include "logs.hpp"

namespace wavetile::bench {
namespace {

using detail::Cells;
using detail::lowercase;

constexpr std::size_t none = std::string_view::npos;

bool contains(std::string_view text, std::string_view part) { return text.find(part) != none; }

/// The arguments of one call, from a command line or a YAML map.
class Call {
 public:
  Call(const SizeList& sizes, int line) : record_(sizes.source(), line) {}

  void set_program(std::string_view name) { is_rocblas_ = !contains(name, "hipblaslt"); }

  static bool needs(std::string_view name) {
    static const std::set<std::string> own{"f", "function",   "rocblasfunction", "yaml",    "data",
                                           "r", "biasvector", "activationtype",  "mathmode"};
    const std::optional<Field> field = field_named(name);
    return field ? field != Field::name : own.contains(detail::key_of(name));
  }

  void set(std::string_view name, std::string_view value) {
    if (!needs(name)) return;
    const std::string key = detail::key_of(name);
    if (key == "f" || key == "function" || key == "rocblasfunction") {
      function_ = lowercase(std::string(value));
    } else if (key == "yaml" || key == "data") {
      function_ = "--" + key;
    } else if (key == "biasvector" || key == "activationtype") {
      is_fused_ |= value != "0" && !detail::is_same_word(value, "false") && value != "none";
    } else if (key == "mathmode" && value == "1") {
      arguments_.emplace_back("compute_type", "xf32_r");
    } else if (key != "computetype" || contains(value, "xf32")) {
      arguments_.emplace_back(key == "r" ? "precision" : name, value);
    }
  }

  void add_to(SizeList& sizes) {
    if (const std::string reason = read_function(); !reason.empty()) {
      sizes.skip(record_.line(), reason);
      return;
    }
    if (has_groups()) {
      sizes.skip(record_.line(), "grouped GEMM");
      return;
    }
    for (const auto& [name, value] : arguments_) {
      const std::optional<Field> field = field_named(name);
      if (!field || (field == Field::batch && !has_batch_)) continue;
      const bool is_fp8 = value == "f8_r" || value == "bf8_r";
      // rocBLAS has only the FNUZ forms.
      record_.set(*field, name,
                  is_fp8 && is_rocblas_ ? value.substr(0, value.size() - 2) + "_fnuz_r" : value);
    }
    // The programs' own defaults.
    record_.set_unless_given(Field::types, "precision", is_rocblas_ ? "f32_r" : "f16_r");
    record_.set_unless_given(Field::trans_a, "transA", "N");
    record_.set_unless_given(Field::trans_b, "transB", "N");
    if (is_fused_) sizes.note(record_.line(), fusion_note);
    sizes.add(record_);
  }

 private:
  /// As in matmul, gemm_strided_batched_ex or rocblas_hgemm_64. Returns why it is skipped, if it
  /// is.
  std::string read_function() {
    if (function_.empty() || function_ == "matmul") return "";
    is_rocblas_ = true;
    std::string_view rest = function_;
    if (rest.starts_with("rocblas_")) rest.remove_prefix(8);
    const std::string_view stem = detail::take_until(rest, '_');
    if (!stem.ends_with("gemm") || stem.size() > 5 || contains(rest, "ext2") ||
        contains(rest, "grouped")) {
      return "the function " + detail::in_quotes(function_);
    }
    if (stem.size() == 5) {
      std::erase_if(arguments_, [](const auto& argument) { return argument.first == "precision"; });
      arguments_.emplace_back("precision", stem.substr(0, 1));
    }
    has_batch_ = contains(rest, "batched");
    return "";
  }

  [[nodiscard]] bool has_groups() const {
    return std::ranges::any_of(arguments_, [](const auto& argument) {
      return argument.first == "grouped_gemm" && argument.second == "true";
    });
  }

  Record record_;
  std::string function_;
  std::vector<std::pair<std::string, std::string>> arguments_;
  bool is_rocblas_ = false;
  bool has_batch_ = true;
  bool is_fused_ = false;
};

/// Where the name of a program ends that has options after it.
std::size_t end_of_program(std::string_view line) {
  constexpr std::string_view suffix = "-bench";
  for (std::size_t at = 0; (at = line.find(suffix, at)) != none; at += suffix.size()) {
    const std::string_view name = line.substr(0, at);
    std::string_view rest = line.substr(at + suffix.size());
    if (rest.starts_with(".exe")) rest.remove_prefix(4);
    if (rest.starts_with('"')) rest.remove_prefix(1);
    const bool is_program =
        name.ends_with("rocblas") || name.ends_with("hipblas") || name.ends_with("hipblaslt");
    if (is_program && detail::trimmed(rest).starts_with('-')) return line.size() - rest.size();
  }
  return none;
}

bool is_option(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && detail::leading_digits(word.substr(1)) == 0;
}

/// Up to where the shell would end the command.
Cells words_of(std::string_view arguments) {
  std::string text(arguments.substr(0, arguments.find_first_of("|;&>#")));
  std::erase_if(text, [](char letter) { return letter == '"' || letter == '\''; });
  std::ranges::replace(text, '=', ' ');
  std::istringstream stream(text);
  Cells words;
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

/// Threads may have written several on one line.
void add_commands(std::string_view text, int line, SizeList& sizes) {
  for (std::size_t end = end_of_program(text); end != none;) {
    Call call(sizes, line);
    call.set_program(text.substr(text.rfind("blas", end) - 3, 9));
    text.remove_prefix(end);
    end = end_of_program(text);
    const Cells words = words_of(text.substr(0, end));
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (!is_option(words[i])) continue;
      const bool has_value = i + 1 < words.size() && !is_option(words[i + 1]);
      call.set(words[i].substr(words[i].starts_with("--") ? 2 : 1),
               has_value ? words[i + 1] : "true");
    }
    call.add_to(sizes);
  }
}

void add_map(const YamlNode& map, SizeList& sizes) {
  if (!map.is_map()) map.refuse("each call must be a map, as in {function: matmul, M: 96, ...}");
  Call call(sizes, map.line());
  for (const std::string_view key : map.keys()) {
    if (!Call::needs(key)) continue;
    if (const YamlNode* const value = map.find(key)) call.set(key, value->text(key));
  }
  call.add_to(sizes);
}

bool is_map_line(std::string_view line) {
  const std::size_t brace = line.find('{');
  return brace != none && contains(line.substr(brace), "function") &&
         (contains(line, "matmul") || contains(line, "rocblas_") || contains(line, "gemm"));
}

bool is_result_header(std::string_view line) {
  return contains(line, "transA,transB,") && contains(line, "-Gflops");
}

/// A header, and rows with as many fields.
void add_results(std::string_view text, SizeList& sizes) {
  Cells header;
  for (int line = 1; !text.empty(); ++line) {
    const std::string_view row = detail::take_line(text);
    const Cells cells = detail::CsvRow(row, ',').cells();
    if (is_result_header(row)) {
      header = cells;
      // A number may stand in front, as in [0]:transA.
      header[0].erase(0, header[0].find_last_of("]:") + 1);
    } else if (!header.empty() && cells.size() == header.size()) {
      Record record(sizes.source(), line);
      for (std::size_t i = 0; i < cells.size(); ++i) {
        if (const auto field = field_named(header[i])) record.set(*field, header[i], cells[i]);
      }
      // Older releases print one type.
      record.set_unless_given(Field::types, "d_type", record.text(Field::e_type));
      sizes.add(record);
    } else if (!header.empty() && cells.size() > 4 && cells[0].size() == 1) {
      detail::refuse_content(sizes.source(), ":", line, ": the row has ", cells.size(),
                             " fields, and the header ", header.size());
    }
  }
}

/// With the lines that a backslash joins to it. Empty for a comment.
std::string take_command_line(std::string_view& text, int& lines_taken) {
  std::string joined;
  for (bool continues = true; continues && !text.empty(); ++lines_taken) {
    const std::string_view line = detail::trimmed(detail::take_line(text));
    continues = line.ends_with('\\');
    joined.append(line.substr(0, line.size() - (continues ? 1 : 0))).append(continues ? " " : "");
  }
  return joined.starts_with('#') ? "" : joined;
}

YamlNode::Children calls_in(const YamlNode& root) {
  const YamlNode* const tests = root.find("Tests");
  const YamlNode& list = tests == nullptr ? root : *tests;
  return list.is_list() ? list.children() : YamlNode::Children();
}

}  // namespace

bool is_bench_log(std::string_view text) {
  for (int lines = 0; !text.empty();) {
    const std::string line = take_command_line(text, lines);
    if (end_of_program(line) != none || is_map_line(line) || is_result_header(line)) return true;
  }
  return false;
}

SizeList read_bench_log(std::string_view text, const std::string& source) {
  SizeList sizes(source, SizeList::Origin::log);
  int lines_taken = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const int number = lines_taken + 1;
    const std::string line = take_command_line(rest, lines_taken);
    if (is_map_line(line)) {
      const std::size_t first = line.find('{');
      const std::size_t last = line.rfind('}');
      add_map(
          Yaml(line.substr(first, last == none ? none : last + 1 - first), source, number).root(),
          sizes);
    } else {
      add_commands(line, number, sizes);
    }
  }
  // Results only repeat their commands, and with fewer fields.
  if (sizes.rows().empty()) add_results(text, sizes);
  sizes.require_sizes();
  return sizes;
}

bool is_bench_yaml(const YamlNode& root) {
  if (calls_in(root).empty()) return false;
  const YamlNode& first = *calls_in(root).front();
  return first.find("function") != nullptr || first.find("rocblas_function") != nullptr ||
         first.find("M") != nullptr;
}

SizeList read_bench_yaml(const YamlNode& root, const std::string& source) {
  SizeList sizes(source, SizeList::Origin::log);
  for (const YamlNode* map : calls_in(root)) add_map(*map, sizes);
  sizes.require_sizes();
  return sizes;
}

}  // namespace wavetile::bench
