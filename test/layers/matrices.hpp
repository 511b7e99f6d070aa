// What the tests of gates, outputs, experts and weights share: matrices with poison all round them,
// and the dealing of cases among the targets.
#pragma once

#include <cstdint>
#include <cstring>
#include <numeric>

#include "../api/parts.hpp"

namespace wavetile::test {

/// A case's kernels are built for the one target that it names, and a GPU's build takes `gpu`
/// alone. In the full suite a GPU takes all, as does gfx950. The other simulated targets then take
/// the next one's share too, and gfx942 those that name no target.
enum class Share : std::uint8_t { gfx906, gfx908, gfx90a, gfx942, gfx950, gpu, full };

constexpr bool is_built([[maybe_unused]] Share share) {
#ifdef WAVETILE_SIMULATOR
  const auto own = static_cast<Share>(detail::gfx9::this_arch);
  const bool is_next = static_cast<int>(own) + 1 == static_cast<int>(share);
  const bool is_in_full =
      own == Share::gfx950 || is_next || (own == Share::gfx942 && share >= Share::gpu);
  return share == own || (WAVETILE_FULL_TESTS != 0 && is_in_full);
#else
  return share == Share::gpu || WAVETILE_FULL_TESTS != 0;
#endif
}

template <Share S, class Case>
void run_case() {
  if constexpr (is_built(S)) {
    Case::run();
  } else {
    GTEST_SKIP() << "another target's share";
  }
}

/// Integer types get any of their codes, unless they are poisoned.
enum class Fill : std::uint8_t { normal, integers, positive, powers, poison };

/// How a case's matrices are made.
struct Setting {
  Fill fill = Fill::normal;
  /// The elements after each line. Those of FP6 and FP4 are rounded up to whole bytes.
  Index padding = 0;
  Index count = 1;
  unsigned seed = 1;

  [[nodiscard]] Setting with(Fill other) const { return {other, padding, count, seed + 1}; }
  [[nodiscard]] Setting times(Index matrices) const { return {fill, padding, matrices, seed + 2}; }
};

/// Random data that suit the fast loads, and integers that do not.
inline constexpr Setting settings[] = {{Fill::normal, 0}, {Fill::integers, 3}};

template <class T, Layout L = Layout::row_major>
class Matrix {
 public:
  Matrix(Index rows, Index columns, const Setting& setting)
      : rows_(rows),
        columns_(columns),
        length_(L == Layout::row_major ? columns : rows),
        ld_(detail::round_up(length_ + setting.padding, detail::bits_of<T> < 8 ? 4 : 1)),
        stride_(ld_ * (L == Layout::row_major ? rows : columns)),
        count_(setting.count) {
    std::mt19937 generator(setting.seed);
    std::normal_distribution<float> normal;
    std::vector<T> values(count_ * stride_ + guard, poison());
    for (Index i = 0; i < count_ * stride_ && setting.fill != Fill::poison; ++i) {
      if (i % ld_ >= length_) continue;
      const float drawn = normal(generator);
      if constexpr (is_integer(detail::element_type_of<T>) && detail::bits_of<T> <= 8) {
        values[i] = detail::from_code<T>(generator());
      } else if (setting.fill == Fill::normal || setting.fill == Fill::integers) {
        // Doubles get bits that no float has.
        const double more = std::is_same_v<T, double> ? 0x1p-25 * normal(generator) : 0;
        values[i] =
            detail::narrowed<T>(setting.fill == Fill::normal ? drawn + more : std::round(drawn));
      } else {
        values[i] = detail::narrowed<T>(
            std::exp2((setting.fill == Fill::powers ? std::round(drawn) : drawn) - 2));
      }
    }
    memory_ = DeviceBuffer(values);
  }

  [[nodiscard]] MatrixView<T, L> view() {
    return {memory_.data(), rows_, columns_, ld_, {count_, stride_}};
  }

  /// Without the padding, line by line.
  [[nodiscard]] std::vector<float> values() const {
    std::vector<float> own;
    const std::vector<T> all = memory_.to_host();
    for (Index i = 0; i < count_ * stride_; ++i) {
      if (i % ld_ < length_) own.push_back(static_cast<float>(all[i]));
    }
    return own;
  }

  [[nodiscard]] std::vector<detail::CodeOf<T>> codes() const {
    std::vector<detail::CodeOf<T>> own;
    for (const T value : memory_.to_host()) own.push_back(detail::code_of(value));
    return own;
  }

  [[nodiscard]] bool is_padding_intact() const {
    const auto all = codes();
    for (Index i = 0; i < std::ssize(all); ++i) {
      const bool is_padding = i >= count_ * stride_ || i % ld_ >= length_;
      if (is_padding && all[i] != detail::code_of(poison())) return false;
    }
    return true;
  }

 private:
  static constexpr Index guard = 64;

  static T poison() {
    const bool has_nan = format_of(detail::element_type_of<T>).specials != detail::Specials::none;
    return has_nan ? detail::narrowed<T>(NAN) : detail::from_code<T>(0xb5b5b5bf);
  }

  Index rows_;
  Index columns_;
  Index length_;
  Index ld_;
  Index stride_;
  Index count_;
  DeviceBuffer<T> memory_;
};

template <class T, Layout L = Layout::row_major>
Matrix<T, L> poisoned(Index rows, Index columns, const Setting& setting = {}) {
  return {rows, columns, setting.with(Fill::poison)};
}

/// Vectors of `length` for each matrix of a batch.
template <class T>
struct Vectors : Matrix<T> {
  Vectors(Index length, const Setting& setting) : Matrix<T>(1, length, setting) {}

  template <class View>
  [[nodiscard]] auto as(View one) {
    return batched(one, this->view().batch.count, this->view().batch.stride);
  }

  [[nodiscard]] T* data() { return this->view().data; }
  [[nodiscard]] auto by_row() { return as(per_row(data())); }
  [[nodiscard]] auto by_column() { return as(per_column(data())); }
};

enum class Scales : std::uint8_t { none, one, rows, blocks, squares, mx };

/// Rows by K, with scales: an A, or a B that is transposed. With `poison` it is an output.
template <class T, Scales S = Scales::none, Layout L = Layout::row_major,
          class Scale = std::conditional_t<S == Scales::mx, e8m0, float>>
class Scaled {
  static constexpr int height = S == Scales::squares ? 128 : 1;
  static constexpr int width = S == Scales::mx ? 32 : 128;

 public:
  using Element = T;

  Matrix<T, L> elements;
  Matrix<Scale, L> blocks;
  Vectors<std::conditional_t<std::is_same_v<Scale, e8m0>, float, Scale>> factors;

  Scaled(Index rows, Index k, const Setting& setting)
      : elements(rows, k, setting),
        blocks(detail::ceil_div(rows, height), detail::ceil_div(k, width), for_scales(setting)),
        factors(rows, for_scales(setting)) {}

  [[nodiscard]] auto view() {
    if constexpr (S == Scales::none) return elements.view();
    if constexpr (S == Scales::one)
      return scaled(elements.view(), factors.as(scalar(factors.data())));
    if constexpr (S == Scales::rows) return scaled(elements.view(), factors.by_row());
    if constexpr (S == Scales::mx) return mx(elements.view(), blocks.view());
    if constexpr (S == Scales::blocks || S == Scales::squares)
      return block_scaled<height, width>(elements.view(), blocks.view());
  }

  [[nodiscard]] auto as_b() { return transposed(view()); }

  [[nodiscard]] bool is_padding_intact() const {
    return elements.is_padding_intact() && blocks.is_padding_intact();
  }

 private:
  static Setting for_scales(const Setting& setting) {
    return setting.with(setting.fill == Fill::poison ? Fill::poison : Fill::positive);
  }
};

/// The same with group scales, and zeros unless those are void. `Grid` is the layout of both.
template <class T, int G, class Scale, class Zero = void, Layout L = Layout::row_major,
          Layout Grid = L>
class Grouped {
  static constexpr bool has_zeros = !std::is_void_v<Zero>;

 public:
  using Element = T;

  Matrix<T, L> elements;
  Matrix<Scale, Grid> scales;
  Matrix<std::conditional_t<has_zeros, Zero, float>, Grid> zeros;

  /// Beside integers, the scales are powers of two, and no weight is rounded.
  Grouped(Index rows, Index k, const Setting& setting)
      : elements(rows, k, setting),
        scales(rows, groups_in(k),
               setting.with(setting.fill == Fill::normal     ? Fill::positive
                            : setting.fill == Fill::integers ? Fill::powers
                                                             : setting.fill)),
        zeros(rows, groups_in(k), setting.with(setting.fill).with(setting.fill)) {}

  [[nodiscard]] auto view() {
    if constexpr (has_zeros) {
      return group_scaled<G>(elements.view(), scales.view(), zeros.view());
    } else {
      return group_scaled<G>(elements.view(), scales.view());
    }
  }

  [[nodiscard]] auto as_b() { return transposed(view()); }

  [[nodiscard]] bool is_padding_intact() const {
    return elements.is_padding_intact() && scales.is_padding_intact() && zeros.is_padding_intact();
  }

 private:
  static Index groups_in(Index k) { return G == 0 ? 1 : detail::ceil_div(k, std::max(G, 1)); }
};

/// Group scales under one for all.
template <class Weights>
struct UnderOneScale : Weights {
  Vectors<float> global;

  UnderOneScale(Index rows, Index k, const Setting& setting)
      : Weights(rows, k, setting),
        global(1, setting.with(setting.fill == Fill::poison ? Fill::poison : Fill::positive)) {}

  [[nodiscard]] auto view() { return scaled(Weights::view(), global.as(scalar(global.data()))); }
  [[nodiscard]] auto as_b() { return transposed(view()); }
};

using NvFp4 = UnderOneScale<Grouped<e2m1, 16, e4m3>>;

inline bool are_all_nan(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isnan(value); });
}

/// `count` distinct rows out of `rows`, with every seventh left out.
template <class Integer>
std::vector<Integer> distinct_rows(Index count, Index rows, unsigned seed) {
  std::vector<Integer> index(rows);
  std::iota(index.begin(), index.end(), 0);
  std::ranges::shuffle(index, std::mt19937(seed));
  index.resize(count);
  for (Index i = 6; i < count; i += 7) index[i] = -1;
  return index;
}

/// The sizes, and on a GPU some that fill it.
inline std::vector<Size> with_large(std::vector<Size> sizes) {
  if (!backend::is_simulator()) {
    sizes.insert(sizes.end(),
                 {{2200, 2048 + 64, 128}, {700, 1600, 384}, {24, 2048, 1024}, {100, 8192, 128}});
  }
  return sizes;
}

constexpr Math by_default = Math::precise;
constexpr Layout by_rows = Layout::row_major;
constexpr Layout by_columns = Layout::col_major;

using int8 = std::int8_t;
using uint8 = std::uint8_t;

}  // namespace wavetile::test
