// Measures what each type and scaling costs in accuracy. docs/low-precision.md and docs/weights.md
// explain the rows.
#include <cmath>
#include <cstdio>
#include <exception>
#include <random>
#include <vector>
#include <wavetile/quantize.hpp>
#include <wavetile/reference/verify.hpp>

#include "harness/device.hpp"

namespace wavetile::bench {
namespace {

using reference::detail::HostMatrix;

constexpr Index rows = 256;
constexpr Index depth = 4096;

/// A and the transpose of B, in floats.
struct Originals {
  DeviceBuffer<float> a;
  DeviceBuffer<float> b;
};

/// With outliers, one k in 512 of A is 100 times larger, as in some layers of language models.
Originals make_originals(bool has_outliers) {
  std::mt19937 generator(1);
  std::normal_distribution<float> normal;
  const auto matrix = [&](float outlier) {
    std::vector<float> values(rows * depth);
    for (Index i = 0; i < rows * depth; ++i)
      values[i] = normal(generator) * (i % 512 == 7 ? outlier : 1);
    return DeviceBuffer(values);
  };
  return {matrix(has_outliers ? 100 : 1), matrix(1)};
}

/// The root mean square of E - A B, over that of A B.
template <class A, class B>
double error_of(const std::vector<float>& e, const A& a, const B& b) {
  const auto values = [](const auto& view) {
    const auto operand =
        reference::detail::download(detail::any_scaled(view, detail::Depth::columns), true);
    HostMatrix<double> matrix = dequantized(operand, [](double value) { return value; });
    for (Index i = 0; i < rows * depth; ++i)
      matrix(i / depth, i % depth) *= operand.factors(i / depth, 0);
    return matrix;
  };
  const HostMatrix<double> left = values(a);
  const HostMatrix<double> right = values(b);
  double errors = 0;
  double products = 0;
  for (Index i = 0; i < rows * rows; ++i) {
    double product = 0;
    for (Index k = 0; k < depth; ++k) product += left(i / rows, k) * right(i % rows, k);
    errors += std::pow(e[i] - product, 2);
    products += product * product;
  }
  return std::sqrt(errors / products);
}

/// Makes operands of one kind. Each lives as long as this does.
class Formats {
 public:
  template <class T>
  auto plain(const DeviceBuffer<float>& source) {
    std::vector<T> rounded;
    for (const float value : source.to_host()) rounded.emplace_back(value);
    const auto view = elements<T>();
    require(detail::runtime::copy_to_device(view.data, rounded.data(), rounded.size() * sizeof(T)));
    return view;
  }

  template <class T>
  auto per_tensor(const DeviceBuffer<float>& source) {
    return quantized(source, scaled(elements<T>(), scales<float>(1, 1).data));
  }

  template <class T, int Rows>
  auto blocks(const DeviceBuffer<float>& source) {
    return quantized(
        source, block_scaled<Rows, 128>(elements<T>(), scales<float>(rows / Rows, depth / 128)));
  }

  template <class T>
  auto mx_of(const DeviceBuffer<float>& source, ScaleRule rule = ScaleRule::ocp) {
    return quantized(source, mx(elements<T>(), scales<e8m0>(rows, depth / 32)), rule);
  }

  template <class T>
  auto per_line(const DeviceBuffer<float>& source) {
    return quantized(source, scaled(elements<T>(), per_row(scales<float>(rows, 1).data)));
  }

  /// Unsigned ones have zeros.
  template <class T, int G>
  auto groups(const DeviceBuffer<float>& source) {
    const auto own = scales<bf16>(rows, depth / G);
    if constexpr (std::is_same_v<T, uint4>) {
      return quantized(source, group_scaled<G>(elements<T>(), own, scales<T>(rows, depth / G)));
    } else {
      return quantized(source, group_scaled<G>(elements<T>(), own));
    }
  }

  auto nvfp4(const DeviceBuffer<float>& source) {
    return quantized(source,
                     scaled(group_scaled<16>(elements<e2m1>(), scales<e4m3>(rows, depth / 16)),
                            scales<float>(1, 1).data));
  }

 private:
  template <class T>
  MatrixView<T, Layout::row_major> scales(Index count, Index length) {
    return row_major<T>(memory_.emplace_back(count * length * sizeof(T)).data(), count, length);
  }

  template <class T>
  MatrixView<T, Layout::row_major> elements() {
    return scales<T>(rows, depth);
  }

  template <class Target>
  static Target quantized(const DeviceBuffer<float>& source, Target target,
                          ScaleRule rule = ScaleRule::automatic) {
    require(quantize(row_major(source.data(), rows, depth), target, {.rule = rule}));
    return target;
  }

  std::vector<DeviceBuffer<char>> memory_;
};

/// Inlined beside the making of MX views, this crashes GCC 12's vectoriser.
template <Math M, class A, class B>
[[gnu::noinline]] std::vector<float> product(const A& a, const B& b) {
  DeviceBuffer<float> e(rows * rows);
  require(
      gemm<Policy{.tile = {64, 64}, .math = M}>(a, transposed(b), row_major(e.data(), rows, rows)));
  return e.to_host();
}

/// `make(formats, originals)` gives A and the transpose of B.
template <Math M = Math::precise, class Make>
void print_row(const char* name, Make make) {
  std::printf("| %s |", name);
  for (const bool has_outliers : {false, true}) {
    const Originals originals = make_originals(has_outliers);
    Formats formats;
    const auto [a, b] = make(formats, originals);
    const std::vector<float> results = product<M>(a, b);
    if (!has_outliers) std::printf(" %.1e |", error_of(results, a, b));
    std::printf(" %.1e |", error_of(results, row_major(originals.a.data(), rows, depth),
                                    row_major(originals.b.data(), rows, depth)));
  }
  std::printf("\n");
}

template <class T>
constexpr auto both_plain = [](Formats& formats, const Originals& given) {
  return std::pair(formats.plain<T>(given.a), formats.plain<T>(given.b));
};

template <class T>
constexpr auto both_per_tensor = [](Formats& formats, const Originals& given) {
  return std::pair(formats.per_tensor<T>(given.a), formats.per_tensor<T>(given.b));
};

template <class T>
auto both_mx(ScaleRule rule) {
  return [rule](Formats& formats, const Originals& given) {
    return std::pair(formats.mx_of<T>(given.a, rule), formats.mx_of<T>(given.b, rule));
  };
}

template <class T>
constexpr auto mx_weights = [](Formats& formats, const Originals& given) {
  return std::pair(formats.plain<bf16>(given.a), formats.mx_of<T>(given.b));
};

template <class T, int G>
constexpr auto group_weights = [](Formats& formats, const Originals& given) {
  return std::pair(formats.plain<bf16>(given.a), formats.groups<T, G>(given.b));
};

void print_weights() {
  print_row("bf16 by int4, groups of 128", group_weights<int4, 128>);
  print_row("bf16 by uint4 with zeros, groups of 128", group_weights<uint4, 128>);
  print_row("The same, groups of 32", group_weights<uint4, 32>);
  print_row("bf16 by NVFP4", [](Formats& formats, const Originals& given) {
    return std::pair(formats.plain<bf16>(given.a), formats.nvfp4(given.b));
  });
  print_row("bf16 by int8, a scale for each output", [](Formats& formats, const Originals& given) {
    return std::pair(formats.plain<bf16>(given.a), formats.per_line<std::int8_t>(given.b));
  });
  print_row("int8 by int8, a scale for each token and output",
            [](Formats& formats, const Originals& given) {
              return std::pair(formats.per_line<std::int8_t>(given.a),
                               formats.per_line<std::int8_t>(given.b));
            });
}

void print_table() {
  std::printf("On %s\n| A and B | Arithmetic | Normal data | With outliers |\n|---|---|---|---|\n",
              device_name().c_str());
  print_row("fp16", both_plain<fp16>);
  print_row("bf16", both_plain<bf16>);
  print_row("e4m3, one scale each", both_per_tensor<e4m3>);
  print_row<Math::fast_accumulate>("The same with `fast_accumulate`", both_per_tensor<e4m3>);
  print_row("e4m3_fnuz, one scale each", both_per_tensor<e4m3_fnuz>);
  print_row("e5m2, one scale each", both_per_tensor<e5m2>);
  print_row("e4m3, 1x128 by 128x128 blocks", [](Formats& formats, const Originals& given) {
    return std::pair(formats.blocks<e4m3, 1>(given.a), formats.blocks<e4m3, 128>(given.b));
  });
  print_row("MX e4m3, OCP rule", both_mx<e4m3>(ScaleRule::ocp));
  print_row("MX e4m3, round-up rule", both_mx<e4m3>(ScaleRule::round_up));
  print_row("MX e2m3, OCP rule", both_mx<e2m3>(ScaleRule::ocp));
  print_row("MX e3m2, OCP rule", both_mx<e3m2>(ScaleRule::ocp));
  print_row("MX e2m1, OCP rule", both_mx<e2m1>(ScaleRule::ocp));
  print_row("bf16 by MX e4m3", mx_weights<e4m3>);
  print_row("bf16 by MX e2m1", mx_weights<e2m1>);
}

}  // namespace
}  // namespace wavetile::bench

int main() try {
  wavetile::bench::print_table();
  wavetile::bench::print_weights();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
