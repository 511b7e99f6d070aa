#include "tensile.hpp"

#include <wavetile/tile_order/cost_model.hpp>

namespace wavetile::bench {
namespace {

using detail::concat;
using detail::ElementType;

int count_in(const YamlNode& map, const char* key, int otherwise, int least = 1) {
  const YamlNode* const value = map.find(key);
  return value == nullptr ? otherwise : static_cast<int>(value->integer(key, least, 65536));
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
    const bool is_growth = descriptor.children().size() == 4 && numbers.size() == 2;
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
  const auto descriptors = list.items("Range", 3);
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

/// `defaults` has the parameters that a solution leaves out, or is null.
Solution solution_of(const YamlNode& own, const YamlNode* defaults) {
  if (!own.is_map()) own.refuse("a solution must be a map");
  const auto map_for = [&](const char* key) -> const YamlNode& {
    const bool is_left_out = own.find(key) == nullptr && defaults != nullptr;
    return is_left_out && defaults->find(key) != nullptr ? *defaults : own;
  };
  const auto is_set = [&](const char* key, bool otherwise = false) {
    return map_for(key).is_set(key, otherwise);
  };
  const auto count = [&](const char* key, int otherwise, int least = 1) {
    return count_in(map_for(key), key, otherwise, least);
  };
  const auto shape = [&](const char* key, int length) {
    return shape_in(map_for(key), key, length);
  };
  const auto extent = [&](const char* key) {
    return static_cast<int>(map_for(key).at(key).integer(key, 1, 65536));
  };
  Solution solution{{extent("MacroTile0"), extent("MacroTile1"), extent("DepthU")},
                    count("NumThreads", 0)};
  if (is_set("EnableMatrixInstruction", true)) solution.instruction = shape("MatrixInstruction", 3);
  if (solution.instruction.m > 0) solution.waves = shape("MIWaveGroup", 2);
  solution.waves.k = count("LocalSplitU", 1);
  // 0 and -1 leave it to the library.
  solution.global_split = is_set("StreamK") ? stream_k : std::max(count("GlobalSplitU", 1, -1), 0);
  solution.has_two_buffers = is_set("PrefetchGlobalRead") && !is_set("1LDSBuffer");
  solution.is_persistent = is_set("PersistentKernel");
  return solution;
}

/// The parts of a logic file, in either form. What it lacks is null or empty.
struct Parts {
  const YamlNode* schedule;
  const YamlNode* arch;
  int compute_units;
  const YamlNode* problem_type;
  const YamlNode* solutions;
  const YamlNode* default_solution;
  const YamlNode* sizes;
  const YamlNode* range_logic;
  std::string_view metric;
  std::string_view matching;
  bool is_hipblaslt;
};

Parts parts_of_list(const YamlNode& root) {
  if (!root.is_list() || root.children().size() < 9) {
    root.refuse(
        "it is no Tensile logic file, which is a list of 9 or more parts or a map with Solutions, "
        "or it is cut short");
  }
  const YamlNode::Children parts = root.children();
  const auto word_at = [&](std::size_t i) { return i < parts.size() ? parts[i]->scalar() : ""; };
  // hipBLASLt's kind of matching stands one place before rocBLAS's.
  const bool is_hipblaslt = !word_at(11).empty() && !word_at(11).starts_with("Fp16AltImpl");
  return {.schedule = parts[1],
          .arch = parts[2]->is_map() ? &parts[2]->at("Architecture") : parts[2],
          .compute_units = count_in(*parts[2], "CUCount", 0),
          .problem_type = parts[4],
          .solutions = parts[5],
          .default_solution = nullptr,
          .sizes = parts[7],
          .range_logic = parts[8],
          .metric = word_at(10),
          .matching = word_at(is_hipblaslt ? 11 : 12),
          .is_hipblaslt = is_hipblaslt};
}

Parts parts_of_map(const YamlNode& root) {
  const auto word_in = [](const YamlNode& map, const char* key) {
    return map.find(key) == nullptr ? "" : map.at(key).text(key);
  };
  const YamlNode* const library = root.find("Library");
  const YamlNode* sizes = root.find("ExactLogic");
  if (sizes == nullptr && library != nullptr) sizes = library->find("table");
  const std::string_view type = word_in(root, "LibraryType");
  const bool is_matching = type.empty() || detail::is_same_word(type, "Matching");
  return {.schedule = &root.at("ScheduleName"),
          .arch = &root.at("ArchitectureName"),
          .compute_units = count_in(root, "CUCount", 0),
          .problem_type = &root.at("ProblemType"),
          .solutions = &root.at("Solutions"),
          .default_solution = root.find("DefaultSolution"),
          .sizes = sizes,
          .range_logic = root.find("RangeLogic"),
          .metric = word_in(root, "PerfMetric"),
          .matching = is_matching && library != nullptr ? word_in(*library, "distance") : type,
          .is_hipblaslt = !is_matching || root.find("DefaultSolution") != nullptr};
}

void add_sizes(Logic& logic, const Parts& parts) {
  // The table of these holds something else, or nothing.
  for (const char* kind : {"FreeSize", "Prediction", "Range"}) {
    if (!detail::is_same_word(parts.matching, kind)) continue;
    logic.why_empty = concat("it has no sizes, as a library of the type ", kind, " lists none");
    return;
  }
  const auto entries =
      parts.sizes == nullptr ? YamlNode::Children() : parts.sizes->items("the table of sizes");
  if (entries.empty()) logic.why_empty = "it has no sizes";
  logic.sizes.reserve(entries.size());
  for (const YamlNode* entry : entries) {
    const auto pair = entry->items("an entry, its size and its result,", 2);
    const auto result = pair[1]->items("a result, its solution and its speed,", 2);
    const Index last = static_cast<Index>(logic.solutions.size()) - 1;
    logic.sizes.push_back({exact_size_of(*pair[0]),
                           static_cast<std::size_t>(result[0]->integer("the solution", 0, last)),
                           result[1]->real("the speed")});
  }
}

void add_remarks(Logic& logic, const Parts& parts) {
  const YamlNode& type = *parts.problem_type;
  const auto remark = [&](bool applies, const char* text) {
    if (applies) logic.remarks.emplace_back(text);
  };
  remark(logic.signature && logic.signature->types.a.element == ElementType::fp16 &&
             !type.is_set("HighPrecisionAccumulate"),
         "its kernels sum in fp16, and Wavetile's in fp32");
  remark(type.is_set("UseBias") || type.is_set("Activation"),
         "its bias and activation are not carried over");
  remark(type.is_set("GroupedGemm"), "its kernels run groups, and these entries single products");
  remark(type.is_set("SwizzleTensorA") || type.is_set("SwizzleTensorB"),
         "its kernels read a swizzled operand, and Wavetile's a plain one");
  remark(parts.range_logic != nullptr && parts.range_logic->is_list(),
         "its range logic is not carried over: other sizes take the nearest entry");
}

}  // namespace

bool is_tensile_config(const YamlNode& root) { return root.find("BenchmarkProblems") != nullptr; }

SizeList read_tensile_sizes(const YamlNode& root, const std::string& source) {
  const YamlNode* const library = root.find("LibraryLogic");
  const YamlNode* const arch = library == nullptr ? nullptr : library->find("ArchitectureName");
  SizeList sizes(source, SizeList::Origin::log);
  std::size_t total = 0;
  for (const YamlNode* group : root.at("BenchmarkProblems").items("BenchmarkProblems")) {
    const auto parts =
        group->items("a group of BenchmarkProblems, its problem type and a benchmark,", 2);
    const auto [signature, unsupported, widened] =
        read_problem_type(*parts[0], arch == nullptr ? "" : arch->scalar(), false);
    if (!signature) {
      sizes.skip(parts[0]->line(), unsupported);
      continue;
    }
    sizes.note(parts[0]->line(), widened);
    for (const YamlNode* benchmark : parts.subspan(1)) {
      for (const Size& size : sizes_in(*benchmark, total))
        sizes.add({"", size, signature->types, signature->layouts}, benchmark->line());
    }
  }
  sizes.require_sizes();
  return sizes;
}

Logic read_logic(const YamlNode& root) {
  const Parts parts = root.find("Solutions") != nullptr ? parts_of_map(root) : parts_of_list(root);
  const std::string arch(parts.arch->text("the architecture"));
  Logic logic{read_problem_type(*parts.problem_type, arch, parts.is_hipblaslt), arch};
  logic.device = concat("Tensile ", parts.schedule->text("the schedule's name"),
                        parts.compute_units == 0 ? "" : concat(" ", parts.compute_units, " CUs"),
                        detail::is_same_word(parts.metric, "CUEfficiency") ? " per CU" : "");
  for (const YamlNode* solution : parts.solutions->items("the solutions"))
    logic.solutions.push_back(solution_of(*solution, parts.default_solution));
  add_sizes(logic, parts);
  add_remarks(logic, parts);
  return logic;
}

}  // namespace wavetile::bench
