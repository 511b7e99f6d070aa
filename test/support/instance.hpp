// Kernels with their types erased. The suites are compiled once, and run on whatever kernels the
// program links, for any back end.
#pragma once

#include <array>
#include <optional>
#include <ostream>
#include <string>
#include <vector>
#include <wavetile/core/any_view.hpp>
#include <wavetile/core/arch.hpp>
#include <wavetile/core/policy.hpp>
#include <wavetile/core/problem.hpp>
#include <wavetile/core/status.hpp>
#include <wavetile/reference/estimate.hpp>

namespace wavetile::test {

using detail::AnyView;
using detail::Arch;
using detail::DKind;
using detail::ElementType;

inline constexpr int max_ds = 6;

/// The arguments of one `gemm` call. The kernel takes the types and layouts to be its own.
struct Call {
  AnyView a, b, e;
  std::array<AnyView, max_ds> ds;
  float alpha = 1;
  float beta = 1;
  void* stream = nullptr;
};

struct DSpec {
  ElementType type;
  DKind kind;

  [[nodiscard]] bool is_full() const {
    return kind == DKind::row_major || kind == DKind::col_major;
  }
};

struct Instance {
  std::string name;
  ElementType input;
  ElementType output;
  Layout a_layout;
  Layout b_layout;
  Layout e_layout;
  std::vector<DSpec> ds;
  std::string functor;
  bool is_built_in;
  /// Empty where the library chooses.
  std::optional<Policy> policy;
  detail::ProblemTraits traits;

  Status (*run)(const Call& call);
  reference::Estimate (*estimate)(const Call& call, reference::Estimate product, const double* ds);
};

inline std::ostream& operator<<(std::ostream& out, const Instance* instance) {
  return out << instance->name;
}

void add_instance(Instance instance);

/// Those that the program links, and that are wanted.
std::vector<const Instance*> instances(bool (*is_wanted)(const Instance&));

}  // namespace wavetile::test
