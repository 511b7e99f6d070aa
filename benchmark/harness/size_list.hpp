// Makes problems of what a file's rows say, under any of the names that their fields go by.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>
#include <wavetile/registry/sheet.hpp>

#include "case.hpp"
#include "type_words.hpp"

namespace wavetile::bench {

/// What the file leaves out is empty.
struct NamedSize {
  std::string name;
  Size size{};
  std::optional<detail::Types> types{};
  std::optional<detail::Layouts> layouts{};
};

inline constexpr std::size_t max_sizes = 100000;
inline constexpr Index max_extent = Index{1} << 40;

inline detail::Layouts blas_layouts(bool transposes_a, bool transposes_b) {
  return {transposes_a ? Layout::row_major : Layout::col_major,
          transposes_b ? Layout::row_major : Layout::col_major, Layout::col_major};
}

// clang-format off
enum class Field : std::uint8_t {
  name, m, n, k, batch, types, a_type, b_type, c_type, e_type, compute_type, a_scales, b_scales,
  layouts, trans_a, trans_b, a_layout, b_layout, e_layout, is_grouped, count};
// clang-format on

inline std::optional<Field> field_named(std::string_view name) {
  static constexpr std::pair<Field, std::string_view> keys[] = {
      {Field::name, "name"},
      {Field::m, "m sizem"},
      {Field::n, "n sizen"},
      {Field::k, "k sizek"},
      {Field::batch,
       "batch b bs bsz batches batchcount batchcnt batchsize batchdim batchnum numbatch numbatches "
       "nbatch nbatches"},
      {Field::types,
       "dtype dtypes datatype datatypes type types precision prec elementtype elemtype indtype "
       "intype inputdtype inputtype inputdatatype abtype abdtype"},
      {Field::a_type, "atype adtype adatatype typea dtypea datatypea qdtypea xdtype preca"},
      {Field::b_type,
       "btype bdtype bdatatype typeb dtypeb datatypeb qdtypew wdtype weightdtype precb"},
      {Field::c_type, "ctype cdtype cdatatype typec dtypec datatypec precc"},
      {Field::e_type,
       "outdtype outtype odtype otype outputdtype outputtype outputdatatype dtypeout destdatatype "
       "ddtype typed dtyped etype edtype"},
      {Field::compute_type, "computetype"},
      {Field::a_scales, "scalea"},
      {Field::b_scales, "scaleb"},
      {Field::layouts, "layout layouts trans transpose transab"},
      {Field::trans_a, "transa transposea atrans atranspose atransposed at ta opa"},
      {Field::trans_b, "transb transposeb btrans btranspose btransposed bt tb opb"},
      {Field::a_layout, "alayout layouta"},
      {Field::b_layout, "blayout layoutb"},
      {Field::e_layout, "clayout layoutc elayout layoute"},
      {Field::is_grouped, "groupedgemm"}};
  // BLAS calls E by D, and only the gap tells its type from dtype.
  const std::string word = detail::lowercase(std::string(name));
  if (word == "d_type" || word == "d type" || word == "d-type") return Field::e_type;
  static const auto fields = [] {
    std::map<std::string_view, Field> all;
    for (auto [field, list] : keys) {
      while (!list.empty()) all.emplace(detail::take_until(list, ' '), field);
    }
    return all;
  }();
  const auto found = fields.find(detail::bare_key_of(name));
  return found == fields.end() ? std::nullopt : std::optional(found->second);
}

/// One row's fields, as text.
class Record {
 public:
  Record(const std::string& source, int line) : source_(&source), line_(line) {}

  [[nodiscard]] int line() const { return line_; }
  [[nodiscard]] bool has(Field field) const { return !text(field).empty(); }
  [[nodiscard]] const std::string& text(Field field) const { return cell(field).text; }

  /// `name` is the file's own for the field.
  void set(Field field, std::string_view name, std::string_view value) {
    if (value.empty()) return;
    if (has(field) && !detail::is_same_word(text(field), value)) {
      refuse_value(field, "but ", detail::printable(name), " is ", detail::in_quotes(value));
    }
    cells_[static_cast<std::size_t>(field)] = {std::string(name), std::string(value)};
  }

  void set_unless_given(Field field, std::string_view name, std::string_view value) {
    if (!has(field)) set(field, name, value);
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    detail::refuse_content(*source_, ":", line_, ": ", parts...);
  }

  template <class... Parts>
  [[noreturn]] void refuse_value(Field field, const Parts&... parts) const {
    refuse(detail::printable(cell(field).name), " is ", detail::in_quotes(text(field)), ", ",
           parts...);
  }

  [[nodiscard]] Size size() const {
    if (!has(Field::m) || !has(Field::n) || !has(Field::k)) refuse("it lacks m, n or k");
    const auto extent = [&](Field field) {
      Index value = 1;
      if (has(field) && (!detail::read_integer(text(field), value) || value < 0))
        refuse_value(field, "but must be a whole number");
      return value;
    };
    return {extent(Field::m), extent(Field::n), extent(Field::k), extent(Field::batch)};
  }

  [[nodiscard]] std::optional<detail::Layouts> layouts() const {
    std::optional<detail::Layouts> found;
    const auto agree = [&](const detail::Layouts& more) {
      if (found && *found != more) refuse("its fields give two different layouts");
      found = more;
    };
    if (has(Field::trans_a) != has(Field::trans_b)) refuse("trans_a and trans_b go together");
    if (has(Field::trans_a))
      agree(blas_layouts(is_transposed(Field::trans_a), is_transposed(Field::trans_b)));
    if (has(Field::layouts)) agree(joined_layouts());
    if (has(Field::a_layout) != has(Field::b_layout)) refuse("a_layout and b_layout go together");
    if (has(Field::a_layout)) {
      agree({layout(Field::a_layout), layout(Field::b_layout),
             has(Field::e_layout) ? layout(Field::e_layout) : Layout::row_major});
    }
    return found;
  }

 private:
  struct Cell {
    std::string name;
    std::string text;
  };

  static constexpr detail::Word<bool> transposes[] = {
      {"N", false}, {"T", true}, {"C", true},   {"false", false}, {"true", true},
      {"0", false}, {"1", true}, {"no", false}, {"yes", true}};

  [[nodiscard]] const Cell& cell(Field field) const {
    return cells_[static_cast<std::size_t>(field)];
  }

  [[nodiscard]] bool is_transposed(Field field) const {
    bool value = false;
    if (!read_word(transposes, text(field), value)) refuse_value(field, "but must be N or T");
    return value;
  }

  [[nodiscard]] Layout layout(Field field) const {
    const std::string key = detail::key_of(text(field));
    if (key == "r" || key.starts_with("row")) return Layout::row_major;
    if (key != "c" && !key.starts_with("col")) refuse_value(field, "but must be r or c");
    return Layout::col_major;
  }

  [[nodiscard]] detail::Layouts joined_layouts() const {
    const std::string word = detail::lowercase(text(Field::layouts));
    if (word.size() == 2 && word.find_first_not_of("nt") == std::string::npos)
      return blas_layouts(word[0] == 't', word[1] == 't');
    detail::Layouts layouts;
    detail::DKinds ds;
    if (read_layouts(word, layouts, ds) != nullptr)
      refuse_value(Field::layouts, "but must be as in rcr, or TN");
    return layouts;
  }

  const std::string* source_;
  int line_;
  std::array<Cell, static_cast<std::size_t>(Field::count)> cells_;
};

/// The sizes of one file, and what has to be said of them.
class SizeList {
 public:
  /// A log has a line for each call, and so repeats itself. It may also hold empty products.
  enum class Origin : std::uint8_t { list, log };

  SizeList(std::string source, Origin origin) : source_(std::move(source)), origin_(origin) {}

  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] const std::vector<NamedSize>& rows() const { return rows_; }

  void add(const Record& record) {
    const std::string grouped = detail::lowercase(record.text(Field::is_grouped));
    if (!grouped.empty() && grouped != "0" && grouped != "false") {
      skip(record.line(), "grouped GEMM");
      return;
    }
    NamedSize row{record.has(Field::name) ? detail::printable(record.text(Field::name)) : "",
                  record.size(),
                  {},
                  record.layouts()};
    if (row.size.flops() == 0 || row.size.batch == 0) {
      skip(record.line(), "an empty product");
    } else if (const detail::Fault fault = row.size.fault()) {
      record.refuse(fault);
    } else if (const std::string lack = set_types(record, row); !lack.empty()) {
      skip(record.line(), lack);
    } else {
      add(std::move(row), record.line());
    }
  }

  void add(NamedSize row, int line) {
    if (origin_ == Origin::log) {
      const Signature signature{row.types.value_or(detail::Types{}),
                                row.layouts.value_or(detail::Layouts{})};
      if (!seen_.insert(text_of(signature) + " " + text_of(row.size)).second) return;
    }
    if (rows_.size() == max_sizes)
      detail::refuse_content(source_, ":", line, ": a file has at most ", max_sizes, " sizes");
    rows_.push_back(std::move(row));
  }

  void skip(int line, const std::string& what) { note(line, "skipped: " + what); }

  /// Each text is told once, with its first line.
  void note(int line, const std::string& text) {
    if (!text.empty()) ++notes_.emplace(text, Lines{line}).first->second.count;
  }

  /// A line for each.
  [[nodiscard]] std::string notes() const {
    std::string lines;
    for (const auto& [text, where] : notes_) {
      lines += detail::concat(
          source_, ":", where.first, ": ", text,
          where.count > 1 ? detail::concat(" (and ", where.count - 1, " more)") : "", "\n");
    }
    return lines;
  }

  void require_sizes() const {
    if (!rows_.empty()) return;
    const std::string lines = "\n" + notes();
    detail::refuse_content(source_, ": it has no sizes", lines.substr(0, lines.size() - 1));
  }

 private:
  struct Lines {
    int first;
    std::size_t count = 0;
  };

  static std::optional<Field> first_given(const Record& record,
                                          std::initializer_list<Field> fields) {
    for (const Field field : fields) {
      if (record.has(field) && !detail::is_same_word(record.text(field), "None")) return field;
    }
    return {};
  }

  /// hipblaslt-bench's words. False for blocks that Wavetile lacks.
  static bool set_scales(const std::string& text, detail::InputType& input) {
    using detail::Scales;
    static constexpr detail::Word<Scales> words[] = {
        {"", Scales::plain},      {"0", Scales::plain},     {"1", Scales::plain},
        {"false", Scales::plain}, {"true", Scales::plain},  {"1.0", Scales::plain},
        {"2", Scales::lines},     {"3", Scales::mx},        {"1001", Scales::mx},
        {"none", Scales::plain},  {"s", Scales::plain},     {"scalar", Scales::plain},
        {"v", Scales::lines},     {"vector", Scales::lines}};
    Scales scales{};
    if (!read_word(words, text, scales)) return false;
    if (scales != Scales::plain) input.scales = scales;
    return true;
  }

  /// Empty for another library's type that Wavetile lacks.
  static std::optional<detail::Types> types_in(const Record& record, Field field) {
    if (const auto input = input_type_named(record.text(field))) {
      const bool is_output = field == Field::c_type || field == Field::e_type;
      return detail::Types{*input, *input, is_output ? input->element : usual_output(*input)};
    }
    if (is_foreign_type(record.text(field))) return {};
    detail::Types types;
    if (const detail::Fault fault = read_types(record.text(field), types))
      record.refuse_value(field, "but ", fault);
    return types;
  }

  /// Returns what Wavetile lacks for them, or nothing.
  std::string set_types(const Record& record, NamedSize& row) {
    const auto a = first_given(record, {Field::a_type, Field::types, Field::b_type});
    const auto b = first_given(record, {Field::b_type, Field::types, Field::a_type});
    const auto e = first_given(record, {Field::e_type, Field::c_type, Field::types});
    if (!a || !b) return "";
    std::vector<detail::Types> given;
    for (const Field field : {*a, *b, e.value_or(*a)}) {
      const std::optional<detail::Types> types = types_in(record, field);
      if (!types) return "the type " + detail::in_quotes(record.text(field));
      given.push_back(*types);
    }
    detail::Types types{given[0].a, given[1].b, given[2].e};
    if (!set_scales(record.text(Field::a_scales), types.a) ||
        !set_scales(record.text(Field::b_scales), types.b)) {
      return "scales that are not scalars, vectors or MX";
    }
    const std::string widened = widen_output(types);
    if (const detail::Fault fault = fault_in(types)) return fault;
    note(record.line(), widened);
    for (const Field field : {*a, Field::compute_type}) {
      const std::string word = detail::lowercase(record.text(field));
      if (word.find("xf32") != std::string::npos || word == "tf32")
        note(record.line(), "tf32 is read as fp32, and --math tf32 picks that mode");
    }
    row.types = types;
    return "";
  }

  std::string source_;
  Origin origin_;
  std::vector<NamedSize> rows_;
  std::set<std::string> seen_;
  std::map<std::string, Lines> notes_;
};

}  // namespace wavetile::bench
