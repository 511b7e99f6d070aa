#include "expand.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <unordered_set>
#include <wavetile/dispatch/resolve.hpp>
#include <wavetile/registry/files.hpp>

namespace wavetile::bench {
namespace {

using detail::concat;
using detail::Fault;
using detail::in_quotes;

/// All that differs among the valid instances of one expansion, in little memory.
using Key = std::array<std::uint16_t, 12>;

Key key_of(const InstanceSpec& spec) {
  const Policy& policy = spec.policy;
  const auto pack = [](auto... fields) {
    int bits = 0;
    ((bits = bits << 3 | static_cast<int>(fields)), ...);
    return static_cast<std::uint16_t>(bits);
  };
  Key key{pack(policy.pipeline, policy.scheduler, policy.epilogue, policy.math,
               policy.persistent.value),
          pack(policy.pad.m, policy.pad.n, policy.pad.k, spec.signature.group_axis,
               spec.signature.layouts.is_b_prepacked),
          pack(spec.signature.functor, spec.signature.ds.count)};
  auto* next = key.begin() + 3;
  for (const Shape& shape : {policy.tile, policy.warps, policy.warp_tile}) {
    for (const int extent : {shape.m, shape.n, shape.k}) *next++ = pack(extent);
  }
  return key;
}

struct KeyHash {
  std::size_t operator()(const Key& key) const {
    return std::hash<std::string_view>{}({reinterpret_cast<const char*>(key.data()), sizeof key});
  }
};

/// Counts the combinations, and rejects those with a word that has no value without visiting them.
Tally tally_unimplemented(const Config& config) {
  Tally tally{.combinations = 1, .rejected = {}};
  for (const Parameter& parameter : config.parameters) tally.combinations *= parameter.candidates();
  std::uint64_t left = tally.combinations;
  for (const Parameter& parameter : config.parameters) {
    const std::uint64_t each = left / parameter.candidates();
    for (const std::string& word : parameter.unimplemented) {
      if (each > 0)
        tally.rejected[concat(parameter.name, ": '", word, "' is not implemented")] = each;
    }
    left = each * parameter.values.size();
  }
  return tally;
}

template <class Visit>
void for_each_draft(const std::vector<Parameter>& parameters, Visit visit) {
  Draft draft;
  for (const Parameter& parameter : parameters) {
    if (parameter.values.empty()) return;
    parameter.set(draft, parameter.values.front());
  }
  std::vector<std::size_t> places(parameters.size());
  for (bool has_more = true; has_more;) {
    visit(draft);
    // An odometer, whose last wheel turns fastest.
    has_more = false;
    for (std::size_t i = parameters.size(); i-- > 0 && !has_more;) {
      places[i] = (places[i] + 1) % parameters[i].values.size();
      parameters[i].set(draft, parameters[i].values[places[i]]);
      has_more = places[i] != 0;
    }
  }
}

}  // namespace

Fault resolve_on(Arch arch, InstanceSpec& spec) {
  const Layout e_layout = spec.signature.layouts.e;
  const auto [policy, broken] = resolve(spec.policy, e_layout, arch, traits_of(spec.signature));
  if (broken) return broken.message;
  spec.policy = e_layout == Layout::row_major ? policy : detail::transposed(policy);
  // A call finds its instances by the mode that it asks for, even where that changes nothing.
  spec.policy.math = spec.signature.math;
  return nullptr;
}

Tally expand(const Config& config, Arch arch, const std::string& dtype, const std::string& layout,
             const std::function<void(const InstanceSpec&)>& visit) {
  Tally tally = tally_unimplemented(config);
  detail::Signature plain;
  detail::DKinds letters;
  const Fault bad_types = read_types(dtype, plain.types);
  const Fault bad_layout = read_layouts(layout, plain.layouts, letters);
  if (bad_types != nullptr || bad_layout != nullptr) {
    tally.rejected = {
        {concat(in_quotes(bad_types != nullptr ? dtype : layout),
                " is not implemented: ", bad_types != nullptr ? bad_types : bad_layout),
         tally.combinations}};
    return tally;
  }

  std::map<Fault, std::uint64_t> faults;
  std::unordered_set<Key, KeyHash> seen;
  for_each_draft(config.parameters, [&](const Draft& draft) {
    InstanceSpec spec{plain, false, draft.policy};
    spec.signature.functor = draft.functor;
    spec.signature.math = draft.policy.math;
    spec.signature.group_axis = draft.group_axis;
    if (draft.prepacks_b)
      spec.signature.layouts = {plain.layouts.a, Layout::col_major, plain.layouts.e, true};
    Fault fault = set_ds(spec.signature, letters, draft.d_count);
    if (fault == nullptr) fault = resolve_on(arch, spec);
    if (fault != nullptr) {
      ++faults[fault];
    } else if (seen.insert(key_of(spec)).second) {
      ++tally.valid;
      visit(spec);
    } else {
      ++tally.repeated;
    }
  });
  for (const auto& [fault, count] : faults) tally.rejected[fault] += count;
  return tally;
}

std::string Tally::text() const {
  std::string lines = concat(combinations, " combinations, ", valid, " valid, ",
                             repeated == 0 ? "" : concat(repeated, " the same kernel as another, "),
                             combinations - valid - repeated, " rejected\n");
  std::multimap<std::uint64_t, std::string, std::greater<>> by_count;
  for (const auto& [reason, count] : rejected) by_count.emplace(count, reason);
  for (const auto& [count, reason] : by_count) {
    const std::string digits = std::to_string(count);
    lines += concat(std::string(10 - digits.size(), ' '), digits, "  ", reason, "\n");
  }
  return lines;
}

Arch arch_from(std::string_view text) {
  Arch arch{};
  // A target may have features, as in gfx90a:xnack-.
  if (read_word(detail::arch_words, text.substr(0, text.find(':')), arch)) return arch;
  throw std::runtime_error(
      concat("the architecture ", in_quotes(text), " is not one of ", list_of(detail::arch_words)));
}

detail::Types types_from(std::string_view text) {
  detail::Types types;
  const Fault fault = read_types(text, types);
  if (fault != nullptr) throw std::runtime_error(concat("dtype ", in_quotes(text), ": ", fault));
  return types;
}

std::pair<detail::Layouts, detail::DKinds> layouts_from(std::string_view text) {
  std::pair<detail::Layouts, detail::DKinds> read;
  const Fault fault = read_layouts(text, read.first, read.second);
  if (fault != nullptr) throw std::runtime_error(concat("layout ", in_quotes(text), ": ", fault));
  return read;
}

}  // namespace wavetile::bench
