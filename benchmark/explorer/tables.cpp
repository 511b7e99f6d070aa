// The commands that make a tuning table from other files.
#include <iostream>
#include <map>
#include <wavetile/problem/check_tiling.hpp>

#include "inputs.hpp"
#include "nearest_policy.hpp"
#include "outputs.hpp"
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
  if (spec.is_default) return "";
  if (const detail::Fault fault = resolve_on(arch_from(entry.arch), spec))
    return concat(entry.arch, ": ", fault);
  const Size size{entry.m, entry.n, entry.k, entry.batch};
  if (const detail::Fault fault = size.fault()) return fault;
  spec.policy.tile.n /= spec.signature.branches();
  return check_tiling(spec.policy, {{size.m, size.n, size.k}, size.batch},
                      spec.signature.group_axis)
      .message();
}

TuningTable table_in(const std::string& path) {
  TuningTable table;
  throw_unless_ok(table.read(path));
  return table;
}

TuningTable runnable_entries_of(const TuningTable& all, const std::string& path,
                                std::size_t& dropped) {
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

Logic logic_in(const std::string& path) {
  Input input = read_input(path);
  if (!std::holds_alternative<Logic>(input)) {
    detail::refuse_content(path, std::holds_alternative<TuningTable>(input)
                                     ? ": it is a tuning table already. Give it to merge."
                                     : ": it has sizes but no solutions. Give it to tune.");
  }
  Logic logic = std::get<Logic>(std::move(input));
  if (!logic.signature) detail::refuse_content(path, ": ", logic.unsupported);
  if (logic.sizes.empty()) detail::refuse_content(path, ": ", logic.why_empty);
  constexpr std::size_t shortest_row = 100;
  if (logic.sizes.size() * shortest_row > detail::max_table_mib << 20) {
    detail::refuse_content(path, ": its ", logic.sizes.size(), " sizes are more than a table of ",
                           detail::max_table_mib, " MiB can hold");
  }
  return logic;
}

void import_file(const std::string& path, const ImportOptions& options, TuningTable& table) {
  const Logic logic = logic_in(path);
  Arch arch{};
  if (!options.arch.empty()) {
    arch = arch_from(options.arch);
  } else if (!read_word(detail::arch_words, logic.arch.substr(0, logic.arch.find(':')), arch)) {
    detail::refuse_content(path, ": it is for ", detail::in_quotes(logic.arch),
                           ", which Wavetile lacks. With --arch it maps to one of ",
                           list_of(detail::arch_words));
  }
  const Signature signature = fused(logic.signature.value_or(Signature{}), options.fusion, {});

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

/// Refuses to replace an entry of the output by another, unless `may_replace` it.
void add_entries(TuningTable& output, const std::string& path, const TuningTable& more,
                 const std::function<bool(const TuningEntry&)>& may_replace) {
  for (const TuningEntry& entry : more.entries()) {
    const TuningEntry* const old = output.find(entry);
    if (old != nullptr && *old != entry && !may_replace(*old)) {
      throw std::runtime_error(
          concat(path, ": it has another entry for ", text_of(*old),
                 ". It is left as it is. --force replaces such entries; to keep the faster, name "
                 "another output and merge that into it."));
    }
    throw_unless_ok(output.put(entry));
  }
}

bool holds(const TuningTable& table, const TuningEntry& entry) {
  const TuningEntry* const found = table.find(entry);
  return found != nullptr && *found == entry;
}

TuningTable merged_entries(const TuningTable& base, const TuningTable& all_added,
                           const MergeOptions& options) {
  std::size_t dropped = 0;
  TuningTable merged = runnable_entries_of(base, options.base, dropped);
  const TuningTable increment = runnable_entries_of(all_added, options.increment, dropped);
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
  return merged;
}

}  // namespace

int import_logic(const ImportOptions& options) {
  require_writable(options.output, options.files);
  table_at_output(options.output);
  TuningTable imported;
  for (const std::string& path : options.files) import_file(path, options, imported);
  const std::size_t count = update_table(options.output, [&](TuningTable& output) {
    add_entries(output, options.output, imported,
                [&](const TuningEntry& /*old*/) { return options.is_forced; });
  });
  std::cerr << options.output << ": " << count << " entries\n";
  return 0;
}

int merge(const MergeOptions& options) {
  require_writable(options.output);
  const bool is_base = is_same_file(options.output, options.base);
  const bool is_increment = is_same_file(options.output, options.increment);
  TuningTable base = table_in(options.base);
  TuningTable increment = table_in(options.increment);
  const std::size_t count = update_table(options.output, [&](TuningTable& output) {
    // Another command may have written the output since.
    if (is_base) base = output;
    if (is_increment) increment = output;
    if (is_base || is_increment) output = {};
    add_entries(output, options.output, merged_entries(base, increment, options),
                [&](const TuningEntry& old) {
                  return options.is_forced || holds(base, old) || holds(increment, old);
                });
    output.add_notes(base);
    output.add_notes(increment);
  });
  std::cerr << options.output << ": " << count << " entries\n";
  return 0;
}

}  // namespace wavetile::bench
