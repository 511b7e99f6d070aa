#include "config.hpp"

#include "json.hpp"

namespace wavetile::bench {
namespace {

using detail::concat;
using Setter = void (*)(Draft&, int);

constexpr int max_number = 999999;
constexpr std::size_t max_candidates = 4096;

template <Shape Policy::* Field, int Shape::* Axis>
void set_extent(Draft& draft, int value) {
  draft.policy.*Field.*Axis = value;
}

template <bool Padding::* Axis>
void set_pad(Draft& draft, int value) {
  draft.policy.pad.*Axis = value != 0;
}

template <auto Field>
void set_word(Draft& draft, int value) {
  auto& field = draft.policy.*Field;
  field = static_cast<std::remove_reference_t<decltype(field)>>(value);
}

constexpr int automatic_toggle = 2;

void set_persistent(Draft& draft, int value) {
  draft.policy.persistent = value == automatic_toggle ? Toggle{} : Toggle(value != 0);
}

/// Composable Kernel's pipelines for a preshuffled B are compv3 with a prepacked one.
constexpr int preshuffle = -1;

constexpr detail::Word<int> preshuffle_words[] = {
    {"preshuffle", preshuffle}, {"preshufflev1", preshuffle}, {"preshufflev2", preshuffle}};

void set_pipeline(Draft& draft, int value) {
  draft.prepacks_b = value == preshuffle;
  draft.policy.pipeline = draft.prepacks_b ? Pipeline::compv3 : static_cast<Pipeline>(value);
}

bool is_auto(const JsonValue& item) { return detail::is_same_word(item.text(), "auto"); }

/// Reads one object of a file, and warns of the keys that nothing asked for.
class Section {
 public:
  Section(JsonValue object, Config& config) : object_(std::move(object)), config_(config) {}

  std::optional<JsonValue> find(const std::string& key) {
    asked_.insert(key);
    return object_.find(key);
  }

  /// Of keys that mean the same.
  std::optional<JsonValue> find_any(std::initializer_list<const char*> keys) {
    std::optional<JsonValue> found;
    for (const char* key : keys) {
      const std::optional<JsonValue> value = find(key);
      if (value && found) found->refuse("it means the same as ", key, ". Keep one of them");
      if (value) found = value;
    }
    return found;
  }

  JsonValue at(const std::string& key) {
    asked_.insert(key);
    return object_.at(key);
  }

  void finish() {
    for (const std::string& key : object_.keys()) {
      if (asked_.contains(key)) continue;
      config_.warnings.push_back(
          concat(object_.where(), ": ", detail::in_quotes(key), " is unknown, and ignored"));
    }
  }

 private:
  JsonValue object_;
  Config& config_;
  std::set<std::string> asked_;
};

class Reader {
 public:
  explicit Reader(Config& config) : config_(config) {}

  void read(const JsonValue& root) {
    Section top(root, config_);
    read_tiles(top.at("tile_config"));
    read_traits(top.at("trait_config"));
    read_fusions(top.find("multi_d_config"));
    read_problem(top);
    // These tell Composable Kernel how to name a set, and how many workgroups a CU should hold.
    for (const char* key : {"kernel_set_name", "k_block_per_cu"}) top.find(key);
    top.finish();
  }

 private:
  void read_tiles(const JsonValue& object) {
    Section tiles(object, config_);
    add_shape<&Policy::tile>(tiles, "tile_");
    add_shape<&Policy::warps>(tiles, "warp_");
    add_shape<&Policy::warp_tile>(tiles, "warp_tile_");
    tiles.finish();
  }

  void read_traits(const JsonValue& object) {
    Section traits(object, config_);
    add_words(traits, "pipeline", detail::pipeline_words, set_pipeline);
    add_words(traits, "epilogue", detail::epilogue_words, set_word<&Policy::epilogue>);
    add_words(traits, "scheduler", detail::scheduler_words, set_word<&Policy::scheduler>);
    add_truths(traits, "pad_m", set_pad<&Padding::m>);
    add_truths(traits, "pad_n", set_pad<&Padding::n>);
    add_truths(traits, "pad_k", set_pad<&Padding::k>);
    if (traits.find("persistent")) add_truths(traits, "persistent", set_persistent);
    const Setter set_groups = [](Draft& draft, int value) {
      draft.group_axis = static_cast<detail::Axis>(value);
    };
    if (traits.find("groups")) {
      add_words(traits, "groups", detail::group_words, set_groups);
    } else {
      config_.parameters.push_back({"groups", set_groups, {0}});
    }
    if (traits.find("math")) {
      add_words(traits, "math", detail::math_words, set_word<&Policy::math>);
    } else {
      config_.parameters.push_back({"math", set_word<&Policy::math>, {0}});
    }
    traits.finish();
  }

  void read_fusions(const std::optional<JsonValue>& object) {
    const Setter set_functor = [](Draft& draft, int value) {
      draft.functor = static_cast<detail::Functor>(value);
    };
    const Setter set_count = [](Draft& draft, int value) { draft.d_count = value; };
    if (!object || object->keys().empty()) {
      config_.parameters.push_back({"elementwise_ops", set_functor, {0}});
      config_.parameters.push_back({"num_d_tensors", set_count, {0}});
      return;
    }
    Section fusions(*object, config_);
    add_words(fusions, "elementwise_ops", detail::functor_words, set_functor);
    add_numbers(fusions, "num_d_tensors", 0, set_count);
    fusions.finish();
  }

  void read_problem(Section& top) {
    if (const auto targets = top.find_any({"gpu_targets", "gpu_target", "gpu_arch", "gfx_arch",
                                           "arch", "architecture", "targets", "target"}))
      config_.archs = words_in(*targets);
    if (const auto layout = top.find_any({"layout", "layouts"})) {
      config_.layouts = layout->is_object() && !layout->find("values") ? joined(*layout, "", "")
                                                                       : words_in(*layout);
    }
    if (const auto types =
            top.find_any({"datatype", "datatypes", "data_type", "dtype", "dtypes"})) {
      config_.dtypes =
          types->is_object() && !types->find("values") ? joined(*types, "", "-") : words_in(*types);
    }
    if (const auto problem = top.find("problem")) {
      if (problem->find("layout_a")) config_.layouts = joined(*problem, "layout_", "");
      if (problem->find("datatype_a")) config_.dtypes = joined(*problem, "datatype_", "-");
    }
  }

  /// Every way to put a word for A, one for B and one for C together.
  std::vector<std::string> joined(const JsonValue& object, const std::string& prefix,
                                  const char* between) {
    std::vector<std::string> all = texts_in(object.at(prefix + "a"));
    for (const char* operand : {"b", "c"}) {
      const std::vector<std::string> words = texts_in(object.at(prefix + operand));
      if (all.size() * words.size() > 64) object.refuse("it has more than 64 combinations");
      std::vector<std::string> longer;
      for (const std::string& start : all) {
        for (const std::string& word : words) longer.push_back(concat(start, between, word));
      }
      all = longer;
    }
    return all;
  }

  std::vector<std::string> texts_in(const JsonValue& value) {
    std::vector<std::string> texts;
    for (const JsonValue& item : items_in(value)) texts.push_back(item.text());
    return texts;
  }

  /// One text may hold several, as CMake's GPU_TARGETS does.
  std::vector<std::string> words_in(const JsonValue& value) {
    std::vector<std::string> words;
    for (std::string text : texts_in(value)) {
      std::ranges::replace(text, ';', ',');
      for (std::string_view rest = text; !rest.empty();)
        words.emplace_back(detail::trimmed(detail::take_until(rest, ',')));
    }
    return words;
  }

  /// A list, plain or under "values".
  std::vector<JsonValue> items_in(const JsonValue& value) {
    std::vector<JsonValue> items = value.items();
    if (value.is_object()) {
      Section object(value, config_);
      items = object.at("values").items();
      object.finish();
    }
    if (items.empty()) value.refuse("the list is empty");
    if (items.size() > max_candidates)
      value.refuse("it has more than the limit of ", max_candidates, " values");
    return items;
  }

  std::vector<int> range_in(const JsonValue& value, int least) {
    Section range(value, config_);
    const int first = range.at("min").integer(least, max_number);
    const int last = range.at("max").integer(least, max_number);
    const auto given_step = range.find("step");
    const int step = given_step ? given_step->integer(1, max_number) : 1;
    if (first > last) value.refuse("min, ", first, ", is above max, ", last);
    if (static_cast<std::size_t>((last - first) / step) >= max_candidates) {
      value.refuse("it has more than the limit of ", max_candidates, " values");
    }
    std::set<int> excluded;
    if (const auto list = range.find("exclude")) {
      for (const JsonValue& item : list->items()) excluded.insert(item.integer(0, max_number));
    }
    range.finish();
    std::vector<int> numbers;
    for (int number = first; number <= last; number += step) {
      if (!excluded.contains(number)) numbers.push_back(number);
    }
    if (numbers.empty()) value.refuse("exclude leaves no value");
    return numbers;
  }

  template <Shape Policy::* Field>
  void add_shape(Section& section, const std::string& prefix) {
    add_numbers(section, prefix + "m", 1, set_extent<Field, &Shape::m>);
    add_numbers(section, prefix + "n", 1, set_extent<Field, &Shape::n>);
    add_numbers(section, prefix + "k", 1, set_extent<Field, &Shape::k>);
  }

  void add_numbers(Section& section, const std::string& name, int least, Setter set) {
    const JsonValue value = section.at(name);
    Parameter& parameter = config_.parameters.emplace_back(Parameter{name, set});
    if (value.is_object() && (value.find("min") || value.find("max"))) {
      if (value.find("values")) value.refuse("it must have values or a range, but not both");
      parameter.values = range_in(value, least);
      return;
    }
    for (const JsonValue& item : items_in(value)) {
      add_once(parameter.values, least > 0 && is_auto(item) ? 0 : item.integer(least, max_number));
    }
  }

  template <class T, std::size_t N>
  void add_words(Section& section, const std::string& name, const detail::Word<T> (&words)[N],
                 Setter set) {
    Parameter& parameter = config_.parameters.emplace_back(Parameter{name, set});
    for (const JsonValue& item : items_in(section.at(name))) {
      if (!item.is_string())
        item.refuse("it is ", item.text(), ", but must be a word: ", list_of(words));
      if (T value{}; read_word(words, item.text(), value)) {
        add_once(parameter.values, static_cast<int>(value));
      } else if (int code = 0;
                 set == set_pipeline && read_word(preshuffle_words, item.text(), code)) {
        add_once(parameter.values, code);
      } else {
        add_once(parameter.unimplemented, detail::printable(item.text()));
      }
    }
  }

  void add_truths(Section& section, const std::string& name, Setter set) {
    Parameter& parameter = config_.parameters.emplace_back(Parameter{name, set});
    for (const JsonValue& item : items_in(section.at(name))) {
      bool is_true = false;
      if (set == set_persistent && is_auto(item)) {
        add_once(parameter.values, automatic_toggle);
      } else if (read_word(detail::truth_words, item.text(), is_true)) {
        add_once(parameter.values, is_true ? 1 : 0);
      } else {
        item.refuse("it is ", detail::in_quotes(item.text()), ", but must be true or false");
      }
    }
  }

  template <class T>
  static void add_once(std::vector<T>& all, const T& value) {
    if (std::ranges::find(all, value) == all.end()) all.push_back(value);
  }

  Config& config_;
};

}  // namespace

std::vector<std::string> Config::dtypes_on(detail::Arch arch) const {
  if (arch == detail::Arch::gfx950 || arch == detail::Arch::sm90) return dtypes;
  std::vector<std::string> meant;
  for (std::string_view rest : dtypes) {
    std::string& dtype = meant.emplace_back();
    while (!rest.empty()) {
      const std::string word = lowercase(std::string(detail::take_until(rest, '-')));
      dtype += concat(word, word == "fp8" || word == "bf8" ? "fnuz" : "", rest.empty() ? "" : "-");
    }
  }
  return meant;
}

Config read_config(const std::string& path) {
  const nlohmann::json document = read_json(path);
  Config config;
  config.path = path;
  Reader(config).read({document, path});
  double combinations = 1;
  for (const Parameter& parameter : config.parameters)
    combinations *= static_cast<double>(parameter.candidates());
  if (combinations > Config::max_combinations) {
    char count[64];
    std::snprintf(count, sizeof count, "%.0f", combinations);
    detail::refuse_content(path, ": its ", count, " combinations exceed the limit of ",
                           Config::max_combinations);
  }
  return config;
}

}  // namespace wavetile::bench
