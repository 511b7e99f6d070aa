// One problem for one kernel: its data on both sides, the call, and the check of every element.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <optional>
#include <random>
#include <vector>
#include <wavetile/reference/product.hpp>

#include "backend.hpp"
#include "device_matrix.hpp"
#include "instance.hpp"

namespace wavetile::test {

enum class Data : std::uint8_t {
  random,
  integers,  ///< So small that the product is exact, and is allowed no error.
};

/// The inputs of which one serves a whole batch, or all groups.
struct Shared {
  bool a = false;
  bool b = false;
  bool a_scales = false;
  bool b_scales = false;
  bool full_ds = false;
  bool vector_ds = false;  ///< With scalars, and the scales of Ds.
};

struct Scenario {
  Index m = 0;
  Index n = 0;
  Index k = 0;
  Data data = Data::random;
  Placement a{};
  Placement b{};
  Placement d{};
  Placement e{};
  unsigned seed = 1;
  backend::Simulation simulation{};
  Placement scales{};
  Index batch = 1;  ///< Or the number of groups.
  Shared shared{};
  int split_k = 0;
};

/// The kernel's tile, or for the library's own choice a typical one.
Shape tile_of(const Instance& instance);

/// Scales on both sides. Where a kernel has none, they are a single 1 that it never sees.
struct Scales {
  Values values{1, 1, 1};
  std::optional<DeviceMatrix> matrix;

  [[nodiscard]] AnyView view() const { return matrix ? matrix->view() : AnyView{}; }

  void store() {
    if (matrix) matrix->store(values);
  }
};

class Trial {
 public:
  /// Extents that the policy does not pad are rounded up to whole tiles.
  /// Multiples of 8 are meant to suit the fast paths, and so grow to 16 bytes of the narrower
  /// input. Block scales are row-major for odd seeds.
  Trial(const Instance& instance, Scenario scenario);

  /// Stores the values again, after a test has changed them.
  void store_inputs();

  /// Stores the `scenario.batch` sizes of a grouped kernel, always at the same address.
  void store_groups(const std::vector<Index>& sizes, int bytes_each = 4);

  /// Gives the call a workspace of exactly the size that it asks for, off its alignment and dirty.
  const DeviceMatrix& own_workspace();

  [[nodiscard]] Info info() const;
  /// Calls the kernel and waits for it.
  [[nodiscard]] Status run() const;
  /// Of the first matrix.
  [[nodiscard]] reference::detail::HostMatrix<reference::Estimate> product() const;
  [[nodiscard]] testing::AssertionResult is_right() const;
  [[nodiscard]] testing::AssertionResult passes() const;

  const Instance& instance;
  const Scenario scenario;
  Values a_values, b_values;
  std::vector<Values> d_values;
  DeviceMatrix a, b, e;
  std::vector<DeviceMatrix> ds;
  Scales a_blocks, b_blocks, a_factors, b_factors, e_scale, amax;
  std::vector<Scales> d_factors;
  Call call;

 private:
  Scales random_scales(AnyView shape, bool is_shared, double typical);
  Scales random_block_scales(Scaling scaling, bool is_b, double typical);
  Scales random_factors(Factors factors, bool is_b, double typical);
  void fill_operand(bool is_b, double spread);
  [[nodiscard]] reference::detail::HostOperand operand(bool is_b) const;
  [[nodiscard]] std::vector<reference::detail::Part> parts() const;
  [[nodiscard]] reference::detail::Arithmetic arithmetic() const;

  std::mt19937 generator_;
  std::vector<Index> group_sizes_;
  std::shared_ptr<std::byte> group_memory_;
  std::optional<DeviceMatrix> workspace_;
};

inline testing::AssertionResult passes(const Instance& instance, const Scenario& scenario) {
  return Trial(instance, scenario).passes();
}

/// The least K that a split gives to one part, with steps of `tile_k`.
Index split_unit(const Instance& instance, int tile_k);

/// `scenario` with a K of `units` of those, less `short_by`, for the kernel that it then gets.
Scenario with_units(const Instance& instance, Scenario scenario, Index units, Index short_by = 0);

/// Whether `kernel_info` says that the call splits K as its `split_k` asks.
testing::AssertionResult splits(const Trial& trial);

/// The index of a D that may be the same view as E, or -1.
int d_like_e(const Instance& instance);

/// Suites that run for every linked kernel derive from this.
class EachKernel : public testing::TestWithParam<const Instance*> {
 protected:
  void SetUp() override;
  static const Instance& kernel() { return *GetParam(); }
};

/// Runs a suite for each linked `kernel` that meets the condition.
#define WAVETILE_FOR_KERNELS(Suite, condition)                                               \
  GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Suite);                                      \
  INSTANTIATE_TEST_SUITE_P(                                                                  \
      Gemm, Suite, testing::ValuesIn(instances([]([[maybe_unused]] const Instance& kernel) { \
        return condition;                                                                    \
      })),                                                                                   \
      [](const auto& parameter) { return parameter.param->name; })

inline bool is_full_run() { return WAVETILE_FULL_TESTS != 0; }

/// Whether there is time for wide sweeps.
inline bool is_thorough() { return is_full_run() || !backend::is_simulator(); }

}  // namespace wavetile::test
