// The commands that make a tuning table from other files.
#include <iostream>
#include <map>
#include <wavetile/dispatch/check_tiling.hpp>

#include "inputs.hpp"
#include "nearest_policy.hpp"
#include "sweep.hpp"

namespace wavetile::bench {
namespace {

using detail::concat;

std::string text_of(const TuningEntry& entry) {
  return concat(text_of(Size{entry.m, entry.n, entry.k, entry.batch}), " ", entry.instance);
}

/// Why the entry's kernel cannot run its size, or nothing.
std::string fault_in(const TuningEntry& entry) {
  InstanceSpec spec = detail::read_name(entry.instance).spec;
  const detail::Types& types = spec.signature.types;
  const bool has_mx = types.a.scales == detail::Scales::mx || types.b.scales == detail::Scales::mx;
  if (has_mx && entry.k % detail::mx_block != 0) return "k must be a multiple of 32 for MX";
  if (spec.is_default) return "";
  if (const detail::Fault fault = resolve_on(arch_from(entry.arch), spec))
    return concat(entry.arch, ": ", fault);
  const Size size{entry.m, entry.n, entry.k, entry.batch};
  if (const detail::Fault fault = size.fault()) return fault;
  return check_tiling(spec.policy, {{size.m, size.n, size.k}, size.batch}, detail::Axis::none)
      .message();
}

TuningTable runnable_entries_of(const std::string& path, std::size_t& dropped) {
  TuningTable all;
  throw_unless_ok(all.read(path));
  TuningTable kept;
  for (const TuningEntry& entry : all.entries()) {
    const std::string fault = fault_in(entry);
    if (fault.empty()) {
      throw_unless_ok(kept.put(entry));
    } else {
      std::cout << path << ": dropped " << text_of(entry) << ": " << fault << '\n';
      ++dropped;
    }
  }
  return kept;
}

void import_file(const std::string& path, const ImportOptions& options, TuningTable& table) {
  const Yaml yaml(detail::read_text(path, Yaml::max_mib), path);
  if (is_tensile_config(yaml.root())) {
    yaml.root().refuse(
        "it is a Tensile config, which has sizes but no solutions. Give it to tune.");
  }
  const Logic logic = read_logic(yaml.root());
  if (!logic.signature) detail::refuse_content(path, ": ", logic.unsupported);
  Arch arch{};
  if (!options.arch.empty()) {
    arch = arch_from(options.arch);
  } else if (!read_word(detail::arch_words, logic.arch.substr(0, logic.arch.find(':')), arch)) {
    detail::refuse_content(path, ": it is for ", detail::in_quotes(logic.arch),
                           ", which Wavetile lacks. With --arch it maps to one of ",
                           list_of(detail::arch_words));
  }
  const Signature signature = fused(*logic.signature, options.fusion, {});

  std::map<std::size_t, Mapping> mappings;
  std::size_t repeats = 0;
  for (const auto& [size, number, speed] : logic.sizes) {
    const Solution& solution = logic.solutions[number];
    if (!mappings.contains(number))
      mappings.emplace(number, nearest_policy(solution, signature, arch));
    const TuningEntry entry{name_of(arch),
                            detail::device_name_from(logic.device),
                            size.m,
                            size.n,
                            size.k,
                            size.batch,
                            name_of(mappings.at(number).spec),
                            solution.global_split,
                            speed};
    const TuningEntry* const earlier = table.find(entry);
    repeats += earlier != nullptr ? 1 : 0;
    if (earlier == nullptr || speed > earlier->speed) throw_unless_ok(table.put(entry));
  }

  std::size_t exact = 0;
  for (const auto& [number, mapping] : mappings) {
    std::string differences;
    for (const std::string& difference : mapping.differences)
      differences += (differences.empty() ? "" : "; ") + difference;
    if (!differences.empty())
      std::cout << path << ": solution " << number << " is not exact: " << differences << '\n';
    exact += differences.empty() ? 1 : 0;
  }
  for (const std::string& remark : logic.remarks) std::cout << path << ": " << remark << '\n';
  if (repeats > 0)
    std::cout << path << ": " << repeats << " sizes are repeats, of which the fastest is kept\n";
  std::cerr << path << ": " << logic.sizes.size() << " sizes use " << mappings.size() << " of its "
            << logic.solutions.size() << " solutions, and " << exact << " of those map exactly\n";
}

void write_table(const TuningTable& table, const std::string& path) {
  throw_unless_ok(table.write(path));
  std::cerr << path << ": " << table.entries().size() << " entries\n";
}

}  // namespace

int import_logic(const ImportOptions& options) {
  table_at_output(options.output);
  TuningTable table;
  for (const std::string& path : options.files) import_file(path, options, table);
  write_table(table, options.output);
  return 0;
}

int merge(const MergeOptions& options) {
  table_at_output(options.output);
  std::size_t dropped = 0;
  TuningTable merged = runnable_entries_of(options.base, dropped);
  const TuningTable increment = runnable_entries_of(options.increment, dropped);
  std::size_t added = 0;
  std::size_t replaced = 0;
  for (const TuningEntry& entry : increment.entries()) {
    // Another device's entry for the size has a place of its own, and so is never compared.
    const TuningEntry* const old = merged.find(entry);
    if (old != nullptr && !options.is_forced && entry.speed <= old->speed) continue;
    ++(old == nullptr ? added : replaced);
    throw_unless_ok(merged.put(entry));
  }
  std::cerr << added << " added, " << replaced << " replaced, "
            << increment.entries().size() - added - replaced << " no faster than the base's, "
            << dropped << " dropped\n";
  const auto entries = merged.entries();
  if (std::ranges::any_of(
          entries, [&](const TuningEntry& entry) { return entry.device != entries[0].device; })) {
    std::cerr << "The entries are from several devices. Each keeps its own, and their speeds were "
                 "not compared.\n";
  }
  write_table(merged, options.output);
  return 0;
}

}  // namespace wavetile::bench
