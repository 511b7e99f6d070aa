// Grids and real workloads, with no policy and with layouts known only at run time. Two calls serve
// them all, so that the kernels are compiled once.
#include "../support/workloads.hpp"

#include <array>
#include <tuple>

#include "../kernels/operands.hpp"
#include "../support/trial.hpp"

namespace wavetile::test {
namespace {

template <class T>
auto any_layout(const AnyView& view) {
  return batched_like(matrix<T>(view.data, view.rows, view.columns, view.ld, view.layout), view);
}

template <class T>
Status run(const Call& call) {
  return gemm(any_layout<T>(call.a), any_layout<T>(call.b), matrix_of<T, Layout::col_major>(call.e),
              options_of(call));
}

template <class T>
Info info(const Call& call) {
  return info_of(kernel_info(any_layout<T>(call.a), any_layout<T>(call.b),
                             matrix_of<T, Layout::col_major>(call.e), options_of(call)));
}

/// It has no `run` unless DTYPES asks for the type.
template <class T, bool IsBuilt>
Instance instance_of(Layout a_layout, Layout b_layout) {
  Instance kernel{};
  kernel.a = {detail::element_type_of<T>,
              a_layout == Layout::row_major ? detail::Major::k : detail::Major::mn};
  kernel.b = {kernel.a.type, b_layout == Layout::col_major ? detail::Major::k : detail::Major::mn};
  kernel.output = kernel.a.type;
  kernel.a_layout = a_layout;
  kernel.b_layout = b_layout;
  kernel.e_layout = Layout::col_major;
  kernel.traits = {kernel.b, kernel.a, kernel.output};
  kernel.estimate = [](const Call& /*call*/, reference::Estimate product, const double* /*ds*/) {
    return product;
  };
  if constexpr (IsBuilt) {
    kernel.run = run<T>;
    kernel.info = info<T>;
  }
  return kernel;
}

Instance instance_of(bool is_fp32, Layout a_layout, Layout b_layout) {
  return is_fp32 ? instance_of<float, WAVETILE_BUILD_FP32 != 0>(a_layout, b_layout)
                 : instance_of<fp16, WAVETILE_BUILD_FP16 != 0>(a_layout, b_layout);
}

// The grid of ONNX Runtime's kernel explorer. It is the same for either layout of E.
std::vector<Index> grid_extents() {
  if (!backend::is_simulator()) return {1, 3, 4, 16, 127, 128, 129, 133, 1024};
  if (backend::arch() == Arch::gfx942) return {1, 3, 4, 16, 127, 128, 129, 133};
  return {};
}

class OnnxGrid : public testing::TestWithParam<std::tuple<bool, Layout, Layout, Index>> {};

TEST_P(OnnxGrid, EveryNAndK) {
  const auto [is_fp32, a_layout, b_layout, m] = GetParam();
  const Instance kernel = instance_of(is_fp32, a_layout, b_layout);
  if (!backend::arch() || kernel.run == nullptr)
    GTEST_SKIP() << "no GPU, or no kernels of this type";
  unsigned seed = 0;
  for (const Index n : grid_extents()) {
    for (const Index k : grid_extents()) {
      const Data data = ++seed % 3 == 0 ? Data::integers : Data::random;
      EXPECT_TRUE(passes(kernel, {.m = m, .n = n, .k = k, .data = data, .seed = seed}));
    }
  }
}

std::string name_of_point(const testing::TestParamInfo<OnnxGrid::ParamType>& point) {
  const auto [is_fp32, a_layout, b_layout, m] = point.param;
  const auto letter = [](Layout layout) { return layout == Layout::row_major ? "r" : "c"; };
  return detail::concat(is_fp32 ? "fp32_" : "fp16_", letter(a_layout), letter(b_layout), "c_m", m);
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(OnnxGrid);
INSTANTIATE_TEST_SUITE_P(Gemm, OnnxGrid,
                         testing::Combine(testing::Bool(),
                                          testing::Values(Layout::row_major, Layout::col_major),
                                          testing::Values(Layout::row_major, Layout::col_major),
                                          testing::ValuesIn(grid_extents())),
                         name_of_point);

/// Every ResNet-50 size with a batch of at most two, and a sample of the others, scaled down. On a
/// GPU the benchmark checks them all at full size.
std::vector<Workload> simulated_workloads() {
  if (!backend::is_simulator()) return {};
  std::vector<Workload> chosen = workloads("resnet50");
  for (Workload& row : chosen) row.batch = std::min<Index>(row.batch, 2);
  std::mt19937 generator(static_cast<unsigned>(backend::arch().value_or(Arch::gfx942)));
  for (const char* file : {"bert", "llm"}) {
    std::vector<Workload> rows = workloads(file);
    for (int i = 0; i < 8; ++i) {
      const auto place = rows.begin() + static_cast<Index>(generator() % rows.size());
      Workload& row = chosen.emplace_back(*place);
      rows.erase(place);
      // The longest extent is halved, so that a skinny problem stays skinny.
      while (row.m * std::max<Index>(row.n, 32) * row.k > 1 << 25) {
        Index& longest = row.k > std::max(row.m, row.n) ? row.k : row.m > row.n ? row.m : row.n;
        longest /= 2;
      }
    }
  }
  return chosen;
}

class Workloads : public testing::TestWithParam<Workload> {};

// The rows of bf16 and FP8 run in fp16.
TEST_P(Workloads, Pass) {
  const Workload& row = GetParam();
  const Instance kernel = instance_of(row.dtype == "fp32", row.a_layout, row.b_layout);
  if (kernel.run == nullptr) GTEST_SKIP() << "no kernels of this type";
  // A tile is finished only if all of its parts run, so a sampled run does not split.
  const bool is_sampled = row.m * row.n * row.k * row.batch > 1 << 26;
  EXPECT_TRUE(passes(kernel, {.m = row.m,
                              .n = row.n,
                              .k = row.k,
                              .simulation = {.samples_workgroups = is_sampled, .sample_length = 2},
                              .batch = row.batch,
                              .split_k = is_sampled ? 1 : 0}));
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Workloads);
INSTANTIATE_TEST_SUITE_P(Gemm, Workloads, testing::ValuesIn(simulated_workloads()),
                         [](const auto& parameter) { return parameter.param.name; });

}  // namespace
}  // namespace wavetile::test
