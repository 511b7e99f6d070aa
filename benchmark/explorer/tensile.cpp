#include "tensile.hpp"

#include <set>
#include <tuple>
#include <wavetile/core/cost_model.hpp>

namespace wavetile::bench {
namespace {

using detail::concat;
using detail::ElementType;
using detail::in_quotes;

constexpr Index max_extent = Index{1} << 40;

bool is_set(const YamlNode& map, const char* key, bool otherwise = false) {
  const YamlNode* const value = map.find(key);
  return value == nullptr ? otherwise : value->truth(key);
}

int count_in(const YamlNode& map, const char* key, int otherwise, int least = 1) {
  const YamlNode* const value = map.find(key);
  return value == nullptr ? otherwise : static_cast<int>(value->integer(key, least, 65536));
}

/// What the numbers of types from 9 on mean, and which FP8 is meant.
struct Dialect {
  bool is_hipblaslt = false;
  bool has_fnuz = false;
};

std::optional<ElementType> element_of(const std::string& text, Dialect dialect) {
  static constexpr detail::Word<ElementType> words[] = {
      {"0", ElementType::fp32},       {"s", ElementType::fp32},
      {"single", ElementType::fp32},  {"4", ElementType::fp16},
      {"h", ElementType::fp16},       {"7", ElementType::bf16},
      {"b", ElementType::bf16},       {"f8", ElementType::e4m3},
      {"b8", ElementType::e5m2},      {"f8n", ElementType::e4m3_fnuz},
      {"b8n", ElementType::e5m2_fnuz}};
  ElementType type{};
  if (text == (dialect.is_hipblaslt ? "11" : "10")) {
    type = ElementType::e4m3;
  } else if (text == (dialect.is_hipblaslt ? "12" : "11")) {
    type = ElementType::e5m2;
  } else if (!read_word(words, text, type) && !read_word(detail::element_words, text, type)) {
    return {};
  }
  if (!dialect.has_fnuz || !is_ocp_fp8(type)) return type;
  return is_bf8(type) ? ElementType::e5m2_fnuz : ElementType::e4m3_fnuz;
}

/// Returns why Wavetile lacks the problem type, or nothing.
std::string read_problem_type(const YamlNode& map, Dialect dialect, Signature& signature) {
  if (!map.is_map()) map.refuse("the problem type must be a map");
  if (const YamlNode* operation = map.find("OperationType");
      operation != nullptr && !detail::is_same_word(operation->text("OperationType"), "GEMM")) {
    return concat("OperationType ", in_quotes(operation->scalar), " is not implemented");
  }
  // Tensile's own defaults.
  signature.layouts = blas_layouts(is_set(map, "TransposeA"), is_set(map, "TransposeB", true));
  detail::Types& types = signature.types;
  for (const auto& [key, type] : {std::pair{"DataTypeA", &types.a.element},
                                  {"DataTypeB", &types.b.element},
                                  {"DestDataType", &types.e}}) {
    const char* const name = map.find(key) != nullptr ? key : "DataType";
    const std::optional<ElementType> element = element_of(map.at(name).text(name), dialect);
    if (!element) return concat(name, " ", in_quotes(map.at(name).scalar), " is not implemented");
    *type = *element;
  }
  const YamlNode* const mode = map.find("F32XdlMathOp");
  if (mode != nullptr && types.a.element == ElementType::fp32 &&
      !element_of(mode->text("F32XdlMathOp"), dialect)) {
    signature.math = Math::tf32;
  }
  const detail::Fault fault = fault_in(types);
  return fault == nullptr ? "" : fault;
}

/// [m, n, batch, k], or without a batch [m, n, k]. Four leading dimensions may follow.
Size size_of(const std::vector<Index>& numbers, const YamlNode& place) {
  const std::size_t count = numbers.size() > 4 ? numbers.size() - 4 : numbers.size();
  if (count != 3 && count != 4)
    place.refuse("a size must be [m, n, batch, k], but this has ", numbers.size(), " numbers");
  const Size size{numbers[0], numbers[1], numbers[count - 1], count == 4 ? numbers[2] : 1};
  if (const detail::Fault fault = size.fault()) place.refuse(fault);
  return size;
}

Size exact_size_of(const YamlNode& list) {
  std::vector<Index> numbers;
  for (const YamlNode* item : list.items("a size"))
    numbers.push_back(item->integer("an extent", 0, max_extent));
  return size_of(numbers, list);
}

/// [v], [lo, hi], [lo, step, hi] or [lo, step, growth of the step, hi].
std::vector<Index> values_of(const YamlNode& descriptor) {
  std::vector<Index> numbers;
  for (const YamlNode* item : descriptor.items("a range", 1)) {
    const bool is_growth = descriptor.children.size() == 4 && numbers.size() == 2;
    numbers.push_back(item->integer("a range's number", is_growth ? 0 : 1, max_extent));
  }
  if (numbers.size() > 4) descriptor.refuse("a range has at most 4 numbers");
  if (numbers.front() > numbers.back()) descriptor.refuse("the range ends before it begins");
  std::vector<Index> values;
  Index step = numbers[numbers.size() > 2 ? 1 : 0];
  for (Index value = numbers.front(); value <= numbers.back();
       value += step, step += numbers.size() == 4 ? numbers[2] : 0) {
    if (values.size() == max_sizes)
      descriptor.refuse("it has more than the limit of ", max_sizes, " sizes");
    values.push_back(value);
  }
  return values;
}

std::vector<Size> range_sizes_of(const YamlNode& list) {
  std::vector<std::vector<Index>> tuples(1);
  const auto& descriptors = list.items("Range", 3);
  // Leading dimensions may follow.
  const std::size_t count = descriptors.size() > 4 ? descriptors.size() - 4 : descriptors.size();
  if (count != 3 && count != 4) list.refuse("a Range must be [m, n, batch, k]");
  for (std::size_t i = 0; i < count; ++i) {
    const YamlNode& descriptor = *descriptors[i];
    if (i > 0 && !descriptor.is_list()) {
      const Index same_as =
          descriptor.integer("the number of an earlier extent", 0, static_cast<Index>(i) - 1);
      for (std::vector<Index>& tuple : tuples) tuple.push_back(tuple[same_as]);
      continue;
    }
    const std::vector<Index> values = values_of(descriptor);
    if (tuples.size() * values.size() > max_sizes)
      list.refuse("it has more than the limit of ", max_sizes, " sizes");
    std::vector<std::vector<Index>> longer;
    for (const std::vector<Index>& tuple : tuples) {
      for (const Index value : values) longer.emplace_back(tuple).push_back(value);
    }
    tuples = std::move(longer);
  }
  std::vector<Size> sizes;
  sizes.reserve(tuples.size());
  for (const std::vector<Index>& tuple : tuples) sizes.push_back(size_of(tuple, list));
  return sizes;
}

/// Those of one benchmark, with any repeats. `total` counts those of the whole file.
std::vector<Size> sizes_in(const YamlNode& benchmark, std::size_t& total) {
  std::vector<Size> sizes;
  for (const YamlNode* parameter :
       benchmark.at("BenchmarkFinalParameters").items("BenchmarkFinalParameters")) {
    const YamlNode* const list = parameter->find("ProblemSizes");
    if (list == nullptr) continue;
    for (const YamlNode* item : list->items("ProblemSizes")) {
      const YamlNode* const exact = item->find("Exact");
      if (exact == nullptr && item->find("Range") == nullptr)
        item->refuse("each of ProblemSizes must be Exact or Range");
      const std::vector<Size> more =
          exact == nullptr
              ? range_sizes_of(item->at("Range"))
              : std::vector{exact_size_of(exact->is_map() ? exact->at("sizes") : *exact)};
      total += more.size();
      if (total > max_sizes)
        item->refuse("the file has more than the limit of ", max_sizes, " sizes");
      sizes.insert(sizes.end(), more.begin(), more.end());
    }
  }
  return sizes;
}

Shape shape_in(const YamlNode& map, const char* key, int length) {
  const YamlNode* const list = map.find(key);
  if (list == nullptr || list->items(key).empty()) return {};
  const auto at = [&](int i) {
    return i < length ? static_cast<int>(list->items(key, length)[i]->integer(key, 0, 4096)) : 0;
  };
  return {at(0), at(1), at(2)};
}

Solution solution_of(const YamlNode& map) {
  if (!map.is_map()) map.refuse("a solution must be a map");
  const auto extent = [&](const char* key) {
    return static_cast<int>(map.at(key).integer(key, 1, 65536));
  };
  Solution solution{{extent("MacroTile0"), extent("MacroTile1"), extent("DepthU")},
                    count_in(map, "NumThreads", 0)};
  if (is_set(map, "EnableMatrixInstruction", true))
    solution.instruction = shape_in(map, "MatrixInstruction", 3);
  if (solution.instruction.m > 0) solution.waves = shape_in(map, "MIWaveGroup", 2);
  solution.waves.k = count_in(map, "LocalSplitU", 1);
  // 0 and -1 leave it to the library.
  solution.global_split =
      is_set(map, "StreamK") ? stream_k : std::max(count_in(map, "GlobalSplitU", 1, -1), 0);
  solution.has_two_buffers = is_set(map, "PrefetchGlobalRead") && !is_set(map, "1LDSBuffer");
  solution.is_persistent = is_set(map, "PersistentKernel");
  return solution;
}

void add_remarks(Logic& logic, const std::vector<const YamlNode*>& parts) {
  const YamlNode& type = *parts[4];
  const auto remark = [&](bool applies, const char* text) {
    if (applies) logic.remarks.emplace_back(text);
  };
  remark(logic.signature && logic.signature->types.a.element == ElementType::fp16 &&
             !is_set(type, "HighPrecisionAccumulate"),
         "its kernels sum in fp16, and Wavetile's in fp32");
  remark(is_set(type, "UseBias") || is_set(type, "Activation"),
         "its bias and activation are not carried over");
  remark(parts[8]->is_list(),
         "its range logic is not carried over: other sizes take the nearest entry");
}

}  // namespace

bool is_tensile_config(const YamlNode& root) { return root.find("BenchmarkProblems") != nullptr; }

std::vector<NamedSize> read_tensile_sizes(const YamlNode& root) {
  const YamlNode* const library = root.find("LibraryLogic");
  const YamlNode* const arch = library == nullptr ? nullptr : library->find("ArchitectureName");
  const Dialect dialect{.has_fnuz = arch != nullptr && arch->scalar.starts_with("gfx94")};
  std::vector<NamedSize> rows;
  std::set<std::string> seen;
  std::size_t total = 0;
  for (const YamlNode* group : root.at("BenchmarkProblems").items("BenchmarkProblems")) {
    const auto& parts =
        group->items("a group of BenchmarkProblems, its problem type and a benchmark,", 2);
    Signature signature;
    if (const std::string reason = read_problem_type(*parts[0], dialect, signature);
        !reason.empty()) {
      parts[0]->refuse(reason);
    }
    for (std::size_t i = 1; i < parts.size(); ++i) {
      for (const Size& size : sizes_in(*parts[i], total)) {
        if (!seen.insert(text_of(signature) + " " + text_of(size)).second) continue;
        rows.push_back({"", size, signature.types, signature.layouts});
      }
    }
  }
  if (rows.empty()) root.refuse("BenchmarkProblems has no ProblemSizes");
  return rows;
}

Logic read_logic(const YamlNode& root) {
  if (root.find("Solutions") != nullptr)
    root.refuse("logic files in the form of a map are not implemented");
  if (!root.is_list() || root.children.size() < 9) {
    root.refuse(
        "it is no Tensile logic file, which is a list of 9 or more parts, or it is cut short");
  }
  const std::vector<const YamlNode*>& parts = root.children;
  const auto word_at = [&](std::size_t i) { return i < parts.size() ? parts[i]->scalar : ""; };
  Logic logic;
  logic.arch =
      (parts[2]->is_map() ? parts[2]->at("Architecture") : *parts[2]).text("the architecture");
  const int cus = count_in(*parts[2], "CUCount", 0);
  logic.device = concat("Tensile ", parts[1]->text("the schedule's name"),
                        cus == 0 ? "" : concat(" ", cus, " CUs"),
                        detail::is_same_word(word_at(10), "CUEfficiency") ? " per CU" : "");

  // hipBLASLt's kind of matching stands one place before rocBLAS's.
  const bool is_hipblaslt =
      parts.size() == 12 && !word_at(11).empty() && !word_at(11).starts_with("Fp16AltImpl");
  Signature signature;
  logic.unsupported =
      read_problem_type(*parts[4], {is_hipblaslt, logic.arch.starts_with("gfx94")}, signature);
  if (logic.unsupported.empty()) logic.signature = signature;

  for (const YamlNode* solution : parts[5]->items("the solutions"))
    logic.solutions.push_back(solution_of(*solution));
  for (const YamlNode* entry : parts[7]->items("the table of sizes")) {
    const auto& pair = entry->items("an entry, its size and its result,", 2);
    const auto& result = pair[1]->items("a result, its solution and its speed,", 2);
    const Index last = static_cast<Index>(logic.solutions.size()) - 1;
    logic.sizes.push_back({exact_size_of(*pair[0]),
                           static_cast<std::size_t>(result[0]->integer("the solution", 0, last)),
                           result[1]->real("the speed")});
  }
  add_remarks(logic, parts);
  return logic;
}

}  // namespace wavetile::bench
