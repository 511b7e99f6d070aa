#include "sweep.hpp"

#include <iostream>
#include <set>

#include "inputs.hpp"

namespace wavetile::bench {
namespace {

using detail::concat;

template <class T, std::size_t N>
T word_from(const char* option, const detail::Word<T> (&words)[N], const std::string& text) {
  T value{};
  if (read_word(words, text, value)) return value;
  throw std::runtime_error(
      concat(option, " ", detail::in_quotes(text), " is not one of ", list_of(words)));
}

detail::Axis groups_in(const FusionOptions& options) {
  return word_from("--groups", detail::group_words,
                   options.groups.empty() ? "none" : options.groups);
}

std::vector<NamedSize> sizes_in(const SizeList& sizes, const std::string& /*path*/) {
  return sizes.rows();
}

std::vector<NamedSize> sizes_in(const TuningTable& table, const std::string& path) {
  if (table.entries().empty()) detail::refuse_content(path, ": it has no sizes");
  std::vector<NamedSize> sizes;
  for (const TuningEntry& entry : table.entries()) {
    const Signature signature = detail::read_name(entry.instance).spec.signature;
    sizes.push_back(
        {"", {entry.m, entry.n, entry.k, entry.batch}, signature.types, signature.layouts});
  }
  return sizes;
}

std::vector<NamedSize> sizes_in(const Logic& logic, const std::string& path) {
  if (!logic.signature) detail::refuse_content(path, ": ", logic.unsupported);
  if (logic.sizes.empty()) detail::refuse_content(path, ": ", logic.why_empty);
  std::vector<NamedSize> sizes;
  sizes.reserve(logic.sizes.size());
  for (const ExactSize& exact : logic.sizes)
    sizes.push_back({"", exact.size, logic.signature->types, logic.signature->layouts});
  return sizes;
}

std::pair<detail::Layouts, detail::DKinds> layouts_in(const SweepOptions& options) {
  return layouts_from(options.layout.empty() ? "rcr" : options.layout);
}

/// The row's problem, unless --layout or --dtype picks other rows. `given` is what those say.
std::optional<Case> problem_of(const NamedSize& row, const Signature& given,
                               const SweepOptions& options) {
  Case problem{{row.types.value_or(given.types), row.layouts.value_or(given.layouts)}, row.size};
  // What a row's B was before it is prepacked does not matter.
  if (given.layouts.is_b_prepacked) {
    problem.signature.layouts = {problem.signature.layouts.a, Layout::col_major,
                                 problem.signature.layouts.e, true};
  }
  if (!options.layout.empty() && problem.signature.layouts != given.layouts) {
    // The transposed product is the same work, on the same memory.
    problem.signature = transposed(problem.signature);
    if (!row.types) problem.signature.types = given.types;
    std::swap(problem.size.m, problem.size.n);
    if (problem.signature.layouts != given.layouts) return {};
  }
  if (options.dtype.empty()) return problem;
  // --dtype picks the rows with its elements, and may add scales or name another E.
  detail::Types& own = problem.signature.types;
  if (own.a.element != given.types.a.element || own.b.element != given.types.b.element) return {};
  if (given.types.a.scales != detail::Scales::plain) own.a = given.types.a;
  if (given.types.b.scales != detail::Scales::plain) own.b = given.types.b;
  if (options.dtype.find('-') != std::string::npos) own.e = given.types.e;
  return problem;
}

/// Unfused, and with no instances yet.
std::vector<Job> problems_of(const SweepOptions& options) {
  std::vector<NamedSize> rows{{"", options.size}};
  if (!options.shapes.empty()) {
    rows = std::visit([&](const auto& input) { return sizes_in(input, options.shapes); },
                      read_input(options.shapes));
  }
  const Signature given{types_from(options.dtype.empty() ? "fp16" : options.dtype),
                        layouts_in(options).first};
  std::vector<Job> jobs;
  for (const NamedSize& row : rows) {
    if (const detail::Fault fault = row.size.fault())
      throw std::runtime_error(concat(text_of(row.size), ": ", fault));
    if (const auto problem = problem_of(row, given, options))
      jobs.push_back({row.name, *problem, {}});
  }
  const std::string wanted =
      concat(options.dtype.empty() ? "" : " of the type " + text_of(given.types),
             options.layout.empty() ? "" : " in the layout " + layouts_of(given));
  if (jobs.empty()) detail::refuse_content(options.shapes, ": it has no size", wanted);
  if (jobs.size() < rows.size()) {
    std::cerr << options.shapes << ": " << jobs.size() << " of its " << rows.size() << " sizes are"
              << wanted << '\n';
  }
  return jobs;
}

bool passes_filter(const InstanceSpec& spec, const std::string& filter) {
  return detail::lowercase(name_of(spec)).find(detail::lowercase(filter)) != std::string::npos;
}

/// Whether a signature has what the options ask for.
bool is_wanted(const Signature& signature, const SweepOptions& options) {
  const detail::DKinds letters = layouts_in(options).second;
  FusionOptions fusion = options.fusion;
  if (!fusion.ds && letters.count < 2) fusion.ds = signature.ds.count;
  // They change what the batch means, and so are never implied.
  if (groups_in(options.fusion) != signature.group_axis) return false;
  if (fusion.op.empty()) fusion.op = word_for(detail::functor_words, signature.functor);
  Signature wanted = fused(signature, fusion, letters);
  if (letters.count == 0 && wanted.ds.count == signature.ds.count) wanted.ds = signature.ds;
  return wanted == signature;
}

Config config_with(const std::string& path, const FusionOptions& fusion,
                   const detail::DKinds& letters) {
  Config config = read_config(path);
  const Signature given = fused({}, fusion, letters);
  const bool names_fusion = !fusion.op.empty() || fusion.ds;
  if (names_fusion) config.fix("elementwise_ops", given.functor);
  if (names_fusion) config.fix("num_d_tensors", given.ds.count);
  if (!fusion.math.empty()) config.fix("math", given.math);
  config.fix("groups", given.group_axis);
  return config;
}

/// The names of those instances whose policy the config has, and of the defaults.
std::set<std::string> names_in_config(const std::string& path,
                                      const std::vector<InstanceSpec>& instances, Arch arch) {
  Config config = read_config(path);
  std::set<std::string> names;
  for (const InstanceSpec& instance : instances) {
    const Signature& signature = instance.signature;
    if (!names.insert(name_of(default_spec(signature))).second) continue;
    config.fix("elementwise_ops", signature.functor);
    config.fix("num_d_tensors", signature.ds.count);
    config.fix("math", signature.math);
    config.fix("groups", signature.group_axis);
    expand(config, arch, text_of(signature.types), layouts_of(signature),
           [&](const InstanceSpec& spec) { names.insert(name_of(spec)); });
  }
  return names;
}

/// The jobs of all sizes that have this unfused signature, without their size.
std::vector<Job> jobs_for(const Signature& plain,
                          const std::vector<std::pair<std::size_t, Signature>>& usable,
                          const SweepOptions& options) {
  const auto fits = [&](const Signature& its) {
    // Any column-major B can be prepacked.
    detail::Layouts layouts = its.layouts;
    layouts.is_b_prepacked &= plain.layouts.is_b_prepacked;
    return its.types == plain.types && layouts == plain.layouts;
  };
  std::vector<Job> jobs;
  for (const auto& [index, own] : usable) {
    const Signature signature = fits(own) ? own : transposed(own);
    if (!fits(signature) || !is_wanted(signature, options)) continue;
    auto job =
        std::ranges::find(jobs, signature, [](const Job& each) { return each.problem.signature; });
    if (job == jobs.end()) job = jobs.insert(job, {"", {signature}, {}});
    job->instances.push_back(index);
  }
  return jobs;
}

}  // namespace

Signature fused(Signature signature, const FusionOptions& options, const detail::DKinds& letters) {
  if (!options.op.empty()) signature.functor = word_from("--op", detail::functor_words, options.op);
  if (!options.math.empty()) signature.math = word_from("--math", detail::math_words, options.math);
  signature.group_axis = groups_in(options);
  if (const detail::Fault fault = set_ds(signature, letters, options.ds.value_or(letters.count)))
    throw std::runtime_error(fault);
  return signature;
}

std::vector<Job> plan_sweep(const SweepOptions& options, const std::vector<InstanceSpec>& instances,
                            Arch arch) {
  const std::vector<Job> problems = problems_of(options);
  std::set<std::string> in_config;
  if (!options.config.empty()) in_config = names_in_config(options.config, instances, arch);
  std::vector<std::pair<std::size_t, Signature>> usable;
  for (std::size_t i = 0; i < instances.size(); ++i) {
    const bool is_in_config = options.config.empty() || in_config.contains(name_of(instances[i]));
    if (is_in_config && passes_filter(instances[i], options.filter))
      usable.emplace_back(i, instances[i].signature);
  }

  std::map<std::string, std::vector<Job>> by_signature;
  std::map<std::string, std::size_t> unserved;
  std::vector<Job> jobs;
  for (const Job& problem : problems) {
    const std::string kind = text_of(problem.problem.signature);
    if (!by_signature.contains(kind))
      by_signature[kind] = jobs_for(problem.problem.signature, usable, options);
    if (by_signature[kind].empty()) ++unserved[kind];
    for (const Job& job : by_signature[kind])
      jobs.push_back({problem.name, {job.problem.signature, problem.problem.size}, job.instances});
  }
  for (const auto& [kind, count] : unserved)
    std::cerr << "No instance serves " << kind << ", which " << count << " of the sizes have.\n";
  if (!jobs.empty()) return jobs;
  std::set<std::string> kinds;
  for (const InstanceSpec& instance : instances) kinds.insert(text_of(instance.signature));
  std::string built;
  for (const std::string& kind : kinds) built += " " + kind;
  throw std::runtime_error(
      concat("no instance suits these problems and options. This explorer was built with",
             built.empty() ? " none: see wavetile_add_explorer" : built));
}

int print_needed_instances(const SweepOptions& options) {
  const Arch arch = arch_from(options.needs_on);
  const detail::DKinds letters = layouts_in(options).second;
  const Config config = config_with(options.config, options.fusion, letters);
  for (const std::string& warning : config.warnings) std::cerr << "warning: " << warning << '\n';
  std::set<std::string> kinds;
  std::set<std::string> names;
  for (const Job& job : problems_of(options)) {
    Signature signature = job.problem.signature;
    signature.ds = letters;
    if (!kinds.insert(text_of(signature)).second) continue;
    const Tally tally =
        expand(config, arch, text_of(signature.types), layouts_of(signature),
               [&](const InstanceSpec& spec) {
                 for (const InstanceSpec& each : {spec, default_spec(spec.signature)}) {
                   if (names.size() <= default_max_instances && passes_filter(each, options.filter))
                     names.insert(name_of(each));
                 }
               });
    const std::string counts = concat(config.path, " for ", name_of(arch), " ",
                                      text_of(job.problem.signature), ": ", tally.text());
    if (tally.valid == 0) throw std::runtime_error(counts);
    std::cerr << counts;
  }
  if (names.size() > default_max_instances) {
    throw std::runtime_error(
        concat("that is more than the limit of ", default_max_instances, " instances to build"));
  }
  if (names.empty())
    throw std::runtime_error(concat("no instance's name has ", detail::in_quotes(options.filter)));
  for (const std::string& name : names) std::cout << name << '\n';
  return 0;
}

int list(const ListOptions& options) {
  const Config config = read_config(options.config);
  for (const std::string& warning : config.warnings) std::cerr << "warning: " << warning << '\n';
  const auto first_of = [](const std::string& given, const std::vector<std::string>& own,
                           const char* usual) {
    return !given.empty() ? given : own.empty() ? usual : own.front();
  };
  if (!options.dtype.empty()) types_from(options.dtype);
  if (!options.layout.empty()) layouts_from(options.layout);
  const Arch arch = arch_from(first_of(options.arch, config.archs, "gfx942"));
  const std::string dtype = first_of(options.dtype, config.dtypes_on(arch), "fp16");
  const std::string layout = first_of(options.layout, config.layouts, "rcr");
  const Tally tally = expand(config, arch, dtype, layout,
                             [](const InstanceSpec& spec) { std::cout << name_of(spec) << '\n'; });
  std::cerr << name_of(arch) << " " << detail::printable(dtype) << " " << detail::printable(layout)
            << ": " << tally.text();
  return 0;
}

}  // namespace wavetile::bench
