// Which combinations of a config a target can build, by the library's own policy rules.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "config.hpp"

namespace wavetile::bench {

using detail::Arch;
using detail::InstanceSpec;

/// No more instances than this are built, unless the caller raises it.
inline constexpr std::uint64_t default_max_instances = 2000;

struct Tally {
  std::uint64_t combinations = 0;
  std::uint64_t valid = 0;
  /// Valid, but the same kernel as an earlier combination.
  std::uint64_t repeated = 0;
  /// For each reason, how many combinations have it as their first.
  std::map<std::string, std::uint64_t> rejected;

  /// A line for the totals, and one for each reason.
  [[nodiscard]] std::string text() const;
};

/// Fills in the automatic fields of the policy as `arch` does. Returns the rule that it breaks.
detail::Fault resolve_on(Arch arch, InstanceSpec& spec);

/// Calls `visit` once for each distinct valid instance.
Tally expand(const Config& config, Arch arch, const std::string& dtype, const std::string& layout,
             const std::function<void(const InstanceSpec&)>& visit);

/// These read an option's value, and throw if it is wrong.
Arch arch_from(std::string_view text);
detail::Types types_from(std::string_view text);
std::pair<detail::Layouts, detail::DKinds> layouts_from(std::string_view text);

}  // namespace wavetile::bench
