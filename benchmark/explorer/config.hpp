// A Composable Kernel config: for each parameter of an instance, its candidates.
#pragma once

#include <cstdint>
#include <string>
#include <vector>
#include <wavetile/registry/names.hpp>

namespace wavetile::bench {

/// One combination of candidates, before it has types and layouts.
struct Draft {
  Policy policy{};
  detail::Functor functor = detail::Functor::add;
  int d_count = 0;
  /// Whether the pipeline is one of Composable Kernel's for a preshuffled B.
  bool prepacks_b = false;
  detail::Axis group_axis = detail::Axis::none;
};

struct Parameter {
  std::string name;
  void (*set)(Draft& draft, int value);
  std::vector<int> values{};
  /// Words that Wavetile has no value for.
  std::vector<std::string> unimplemented{};

  [[nodiscard]] std::uint64_t candidates() const { return values.size() + unimplemented.size(); }
};

struct Config {
  static constexpr std::uint64_t max_combinations = 20'000'000;

  std::string path;
  std::vector<Parameter> parameters;
  /// What the file says of these, if anything.
  std::vector<std::string> dtypes;
  std::vector<std::string> layouts;
  std::vector<std::string> archs;
  std::vector<std::string> warnings;

  /// Composable Kernel's fp8 and bf8 are the FNUZ forms on the targets before gfx950.
  [[nodiscard]] std::vector<std::string> dtypes_on(detail::Arch arch) const;

  /// Leaves a parameter with this one candidate.
  template <class Value>
  void fix(std::string_view name, Value value) {
    for (Parameter& parameter : parameters) {
      if (parameter.name == name)
        parameter = {parameter.name, parameter.set, {static_cast<int>(value)}};
    }
  }
};

/// Throws a FileError.
Config read_config(const std::string& path);

}  // namespace wavetile::bench
