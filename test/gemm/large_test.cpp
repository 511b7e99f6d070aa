// Problems past 32 bits and past the limits of a grid, and the library's main job at full size.
#include <cmath>

#include "../support/trial.hpp"

namespace wavetile::test {
namespace {

class Past32Bits : public EachKernel {
 protected:
  void SetUp() override {
    EachKernel::SetUp();
    if (IsSkipped()) return;
    if (!backend::has_room_for(std::size_t{20} << 30)) GTEST_SKIP() << "needs 20 GiB on the device";
  }
};

TEST_P(Past32Bits, ThreeLinesWithAHugeLeadingDimension) {
  for (Placement Scenario::* const operand :
       {&Scenario::a, &Scenario::b, &Scenario::d, &Scenario::e}) {
    Scenario scenario{3, 3, 3, Data::integers};
    scenario.*operand = {.padding = (Index{1} << 31) + 256 - 3};
    // Several Ds of that size would not fit on a GPU.
    if (operand == &Scenario::d && kernel().traits.full_d_bytes > 4) scenario.d.padding /= 4;
    // Nor would the 32 lines of an MX block, where lines run along m or n.
    if (kernel().has_scaling(Scaling::mx)) {
      if (kernel().a.major == detail::Major::mn) scenario.a.padding /= 8;
      if (kernel().b.major == detail::Major::mn) scenario.b.padding /= 8;
    }
    EXPECT_TRUE(passes(kernel(), scenario));
  }
}

// Each tile spans less than a buffer descriptor does, but the matrix spans more.
TEST_P(Past32Bits, OperandsOver4GiBWithEdgeTiles) {
  constexpr Index extent = 1160;
  for (Placement Scenario::* const operand :
       {&Scenario::a, &Scenario::b, &Scenario::d, &Scenario::e}) {
    Scenario scenario{.m = 24, .n = 24, .k = 24, .data = Data::integers};
    const bool is_rows = (operand == &Scenario::a   ? kernel().a_layout
                          : operand == &Scenario::b ? kernel().b_layout
                                                    : kernel().e_layout) == Layout::row_major;
    Index& lines = operand == &Scenario::a   ? (is_rows ? scenario.m : scenario.k)
                   : operand == &Scenario::b ? (is_rows ? scenario.k : scenario.n)
                                             : (is_rows ? scenario.m : scenario.n);
    lines = extent;
    const ElementType type = operand == &Scenario::a   ? kernel().a.type
                             : operand == &Scenario::b ? kernel().b.type
                                                       : kernel().output;
    scenario.*operand = {.padding = Index{2'000'000} * detail::ceil_div(16, bit_width(type))};
    EXPECT_TRUE(passes(kernel(), scenario));
  }
}

TEST_P(Past32Bits, ABatchStride) {
  for (Placement Scenario::* const operand :
       {&Scenario::a, &Scenario::b, &Scenario::d, &Scenario::e, &Scenario::scales}) {
    if (operand == &Scenario::d && kernel().ds.empty()) continue;
    if (operand == &Scenario::scales && !kernel().has_narrow_input()) continue;
    Scenario scenario{.m = 8, .n = 8, .k = 8, .data = Data::integers, .batch = 2};
    // Several Ds or scales of that size would not fit on a GPU. Their bytes still pass 32 bits.
    const bool are_several =
        operand == &Scenario::scales || (operand == &Scenario::d && kernel().ds.size() > 1);
    scenario.*operand = {.gap = Index{1} << (are_several ? 30 : 32)};
    EXPECT_TRUE(passes(kernel(), scenario));
  }
}

WAVETILE_FOR_KERNELS(Past32Bits, kernel.policy.value_or(Policy{}).pad == Padding{});

TEST(Large, MoreTilesThanOneAxisOfAGridHolds) {
  const auto kernels = instances(
      [](const Instance& kernel) { return kernel.has_type(ElementType::fp32) && !kernel.policy; });
  if (!backend::arch() || kernels.empty()) GTEST_SKIP() << "no GPU, or no fp32 kernels";
  constexpr Index n = 9530399;
  const Trial trial(
      *kernels.front(),
      {.m = 4, .n = n, .k = 4, .data = Data::integers, .simulation = {.samples_workgroups = true}});
  EXPECT_TRUE(trial.passes());
  const Values result = trial.e.load();
  EXPECT_FALSE(std::isnan(result(0, 0)));
  EXPECT_FALSE(std::isnan(result(3, n - 1)));
}

TEST(Large, MoreMatricesThanOneAxisOfAGridHolds) {
  const auto kernels = instances(
      [](const Instance& kernel) { return !kernel.has_narrow_input() && !kernel.policy; });
  if (!backend::arch() || kernels.empty()) GTEST_SKIP() << "no GPU, or no kernels";
  constexpr Index count = 65536 + 40;
  for (const Index extent : {3, 8}) {
    if (extent == 8 && backend::is_simulator()) continue;
    const Trial trial(*kernels.front(), {.m = extent,
                                         .n = extent,
                                         .k = extent,
                                         .data = Data::integers,
                                         .simulation = {.samples_workgroups = true},
                                         .batch = count});
    EXPECT_TRUE(trial.passes());
    const Values result = trial.e.load();
    EXPECT_FALSE(std::isnan(result(0, 0, 0)));
    EXPECT_FALSE(std::isnan(result(extent - 1, extent - 1, count - 1)));
  }
}

class Bert : public EachKernel {};

TEST_P(Bert, OneSequenceOf384Tokens) { EXPECT_TRUE(passes(kernel(), {384, 768, 768})); }

WAVETILE_FOR_KERNELS(Bert, kernel.functor == "Gelu" && kernel.ds.size() == 2 && !kernel.policy);

}  // namespace
}  // namespace wavetile::test
