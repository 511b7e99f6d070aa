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
  /// Extents that the policy does not pad are rounded up to whole tiles, and k to whole MX blocks.
  /// Multiples of 8 are meant to suit the fast paths, and so grow to 16 bytes of the narrower
  /// input. Block scales are row-major for odd seeds.
  Trial(const Instance& instance, Scenario scenario);

  /// Stores the values again, after a test has changed them.
  void store_inputs();

  /// Calls the kernel and waits for it.
  [[nodiscard]] Status run() const;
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
  Scales random_scales(const AnyView& shape, double typical);
  Scales random_block_scales(Scaling scaling, bool is_b, double typical);
  Scales random_factors(Factors factors, DKind lines, double typical);
  void fill_operand(bool is_b, double spread);

  std::mt19937 generator_;
};

inline testing::AssertionResult passes(const Instance& instance, const Scenario& scenario) {
  return Trial(instance, scenario).passes();
}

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

}  // namespace wavetile::test
