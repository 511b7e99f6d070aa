// Kernels with their types erased. The suites are compiled once, and run on whatever kernels the
// program links, for any back end.
#pragma once

#include <array>
#include <list>
#include <optional>
#include <ostream>
#include <string>
#include <vector>
#include <wavetile/problem/any_view.hpp>
#include <wavetile/problem/policy.hpp>
#include <wavetile/problem/problem.hpp>
#include <wavetile/problem/workspace.hpp>
#include <wavetile/reference/estimate.hpp>
#include <wavetile/runtime/arch.hpp>
#include <wavetile/runtime/status.hpp>
#include <wavetile/tile_order/cost_model.hpp>

namespace wavetile::test {

using detail::AnyView;
using detail::Arch;
using detail::Axis;
using detail::DKind;
using detail::ElementType;
using detail::Scaling;

inline constexpr int max_ds = 6;

/// The arguments of one call. The kernel takes the types and layouts to be its own.
struct Call {
  AnyView a, b, e;
  std::array<AnyView, max_ds> ds;
  float alpha = 1;
  float beta = 1;
  void* stream = nullptr;
  AnyView a_blocks{}, b_blocks{};  ///< Both in one layout.
  AnyView a_factors{}, b_factors{};
  std::array<AnyView, max_ds> d_factors{};
  OutputScaling scaling{};
  Workspace workspace{};
  int split_k = 0;
  detail::GroupSizes groups{};
};

/// A KernelInfo, whose own header needs a back end.
struct Info {
  Status status;
  Policy policy;
  int split_k;
  Index split_tiles;
  Index workgroups;
  std::size_t workspace_bytes;
};

/// The scales that `scaled` adds: one, or one for each row of A or column of B.
enum class Factors : std::uint8_t { none, one, lines };

struct DSpec {
  ElementType type;
  DKind kind;
  bool is_scaled = false;

  [[nodiscard]] bool is_full() const {
    return kind == DKind::row_major || kind == DKind::col_major;
  }
};

struct Instance {
  std::string name;
  /// As the caller sees them, where `traits` are transposed for a column-major E.
  detail::OperandTraits a, b;
  Factors a_factors, b_factors;
  ElementType output;
  bool has_output_scaling;
  Layout a_layout;
  Layout b_layout;
  Layout e_layout;
  std::vector<DSpec> ds;
  std::string functor;
  bool ds_may_be_absent;
  /// Empty where the library chooses.
  std::optional<Policy> policy;
  Math math;
  detail::ProblemTraits traits;

  Status (*run)(const Call& call);
  std::size_t (*workspace_size)(const Call& call);
  Info (*info)(const Call& call);
  reference::Estimate (*estimate)(const Call& call, reference::Estimate product, const double* ds);
  Axis group_axis = Axis::none;

  [[nodiscard]] bool has_type(ElementType type) const { return a.type == type && b.type == type; }
  [[nodiscard]] bool has_narrow_input() const { return is_narrow(a.type) || is_narrow(b.type); }
  [[nodiscard]] bool has_scaling(Scaling scaling) const {
    return a.scaling == scaling || b.scaling == scaling;
  }
  [[nodiscard]] bool has_block_scales() const {
    return a.scaling != Scaling::none || b.scaling != Scaling::none;
  }
};

inline std::ostream& operator<<(std::ostream& out, const Instance* instance) {
  return out << instance->name;
}

void add_instance(Instance instance);

/// Those that the program links, and that are wanted.
std::vector<const Instance*> instances(bool (*is_wanted)(const Instance&));

/// The kernels of `grouped_gemm`, which have a suite of their own.
inline std::list<Instance>& grouped_instances() {
  static std::list<Instance> all;
  return all;
}

}  // namespace wavetile::test
