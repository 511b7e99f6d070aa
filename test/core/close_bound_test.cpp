// The test of the whole result, against sums that are right in many ways and wrong in a few.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>
#include <wavetile/reference/output_check.hpp>

namespace wavetile::reference::detail {
namespace {

using Terms = std::span<const double>;
using Summation = std::function<double(Terms)>;
/// The element of A, or of B, at a depth, given a normal deviate.
using Pattern = std::function<double(Index k, bool is_b, double deviate)>;

double stored_as(ElementType type, double value) {
  return wavetile::detail::visit_type(type, [&]<class T>(T) {
    return static_cast<float>(static_cast<T>(static_cast<float>(value)));
  });
}

struct Setting {
  ElementType type = ElementType::fp16;
  Arch arch = Arch::gfx942;
  Math math = Math::precise;
  ElementType output = ElementType::fp32;
};

/// E = 0.75 (A B) + 1, so that a scale and a functor lie between the sums and the check.
class Problem {
 public:
  Problem(const Setting& setting, const Extents& extents, const Pattern& pattern)
      : setting_(setting),
        part_(parts_of_batch(extents, 1).front()),
        a_{{extents.m, extents.k}, {1, 1, 0.75}},
        b_{{extents.k, extents.n}} {
    std::mt19937 generator(1);
    std::normal_distribution<double> normal;
    for (Index k = 0; k < extents.k; ++k) {
      for (Index i = 0; i < extents.m; ++i)
        a_.values(i, k) = stored_as(setting.type, pattern(k, false, normal(generator)));
      for (Index j = 0; j < extents.n; ++j)
        b_.values(k, j) = stored_as(setting.type, pattern(k, true, normal(generator)));
    }
  }

  /// `read` changes each element before it is multiplied.
  [[nodiscard]] Verdict verdict(const Summation& sum,
                                const std::function<double(double)>& read = std::identity()) const {
    HostMatrix<double> e(part_.rows.end, part_.columns.end);
    std::vector<double> terms(part_.depth.end);
    for (Index at = 0; at < e.rows() * e.columns(); ++at) {
      const Index i = at / e.columns();
      const Index j = at % e.columns();
      for (Index k = 0; k < part_.depth.end; ++k)
        terms[k] = read(a_.values(i, k)) * read(b_.values(k, j));
      e(i, j) = stored_as(setting_.output, static_cast<float>(sum(terms)) * 0.75F + 1);
    }
    const Arithmetic arithmetic =
        arithmetic_of({{setting_.type}, {setting_.type}}, setting_.arch, setting_.math);
    OutputCheck check({{e}}, setting_.output, 1);
    check.check({{{multiply(a_, b_, part_, arithmetic), &b_}},
                 a_,
                 part_,
                 arithmetic,
                 [](auto sums, Index, Index) { return estimate(Add{}, sums[0], 1.0); }});
    return check.verdict();
  }

 private:
  Setting setting_;
  Part part_;
  HostOperand a_;
  HostOperand b_;
};

double exactly(Terms terms) { return std::accumulate(terms.begin(), terms.end(), 0.0); }

double in_order(Terms terms) {
  float sum = 0;
  for (const double term : terms) sum = static_cast<float>(sum + term);
  return sum;
}

double pairwise(Terms terms) {  // NOLINT(misc-no-recursion)
  if (terms.size() < 3) return in_order(terms);
  const std::size_t half = terms.size() / 2;
  return static_cast<float>(pairwise(terms.first(half)) + pairwise(terms.subspan(half)));
}

template <class Rearrange>
Summation rearranged(Rearrange rearrange) {
  return [=](Terms terms) {
    std::vector copy(terms.begin(), terms.end());
    rearrange(copy);
    return in_order(copy);
  };
}

Summation in_lanes(std::size_t lanes, std::size_t run) {
  return [=](Terms terms) {
    std::vector<double> sums(lanes);
    for (std::size_t k = 0; k < terms.size(); ++k)
      sums[k / run % lanes] = static_cast<float>(sums[k / run % lanes] + terms[k]);
    return in_order(sums);
  };
}

/// A matrix unit. It adds `group` terms at once, each cut off `bits` below the largest, and hands
/// its sum over to an fp32 one after every `run` terms. The first group is `shift` short.
Summation truncating(std::size_t group, int bits, std::size_t run, std::size_t shift = 0) {
  return [=](Terms given) {
    const auto cut = [](double value, double largest, int kept) {
      const double step = std::ldexp(leading_bit_of(largest), -kept);
      return largest == 0 ? 0 : std::trunc(value / step) * step;
    };
    std::vector<double> terms(shift);
    terms.insert(terms.end(), given.begin(), given.end());
    terms.resize(wavetile::detail::round_up(terms.size(), group));
    std::vector<double> runs;
    for (std::size_t first = 0; first < terms.size(); first += group) {
      if (first % run == 0) runs.push_back(0);
      const Terms some = Terms(terms).subspan(first, group);
      double largest = std::fabs(runs.back());
      for (const double term : some) largest = std::max(largest, std::fabs(term));
      double sum = cut(runs.back(), largest, bits);
      for (const double term : some) sum += cut(term, largest, bits);
      runs.back() = cut(sum, sum, std::min(bits, 23));
    }
    return in_order(runs);
  };
}

constexpr std::size_t never = 1 << 30;

double normal_data(Index /*k*/, bool /*is_b*/, double deviate) { return deviate; }

Pattern alternating(Index run) {
  return [=](Index k, bool is_b, double /*deviate*/) {
    if (k / run % 2 == 0) return is_b ? 0.7 : 0.3;
    return is_b ? 0.6 : -0.35;
  };
}

std::vector<std::pair<std::string, Pattern>> hard_patterns(Index depth) {
  std::vector<std::pair<std::string, Pattern>> patterns{
      {"normal", normal_data},
      {"constant", [](Index, bool is_b, double) { return is_b ? 0.7 : 0.1; }},
      {"positive", [](Index, bool, double x) { return std::fabs(x); }},
      {"sparse", [](Index, bool, double x) { return x > 1.5 ? x : 0; }},
      {"two values",
       [](Index, bool is_b, double x) { return is_b         ? 0.7
                                               : x > 0.6745 ? -0.3
                                                            : 0.1; }},
      {"outlier first", [](Index k, bool, double) { return k == 0 ? 256 : 0.085; }},
      {"outlier last", [=](Index k, bool, double) { return k % (depth - 1) == 0 ? 181 : 0.06; }},
      {"outliers that cancel",
       [](Index k, bool is_b, double) {
         return k == 700 && is_b ? -200 : k == 3 || k == 700 ? 200 : 0.3;
       }},
  };
  for (const Index run : {Index{1}, Index{8}, Index{48}, Index{64}, depth / 2}) {
    patterns.emplace_back("signs every " + std::to_string(run), alternating(run));
  }
  return patterns;
}

void expect_all_to_pass(const Setting& setting, const std::vector<Summation>& summations,
                        const std::function<double(double)>& read = std::identity()) {
  for (const Index depth : {70, 1500, 16384}) {
    for (const auto& [name, pattern] : hard_patterns(depth)) {
      const Problem problem(setting, {1, 2, depth}, pattern);
      for (std::size_t i = 0; i < summations.size(); ++i) {
        const Verdict verdict = problem.verdict(summations[i], read);
        EXPECT_TRUE(verdict.ok()) << name << ", k " << depth << ", summation " << i << ": "
                                  << verdict.message();
      }
    }
  }
}

TEST(CloseBound, AcceptsEveryOrderAndUnitsThatTruncate) {
  const std::vector<Summation> summations{
      in_order,
      pairwise,
      rearranged([](auto& terms) { std::ranges::reverse(terms); }),
      rearranged([](auto& terms) { std::ranges::rotate(terms, terms.end() - 64); }),
      rearranged([](auto& terms) { std::ranges::shuffle(terms, std::mt19937(1)); }),
      in_lanes(2, 1),
      in_lanes(64, 1),
      in_lanes(4, 8),
      in_lanes(2, 48),
      in_lanes(2, 64),
      truncating(1, 52, never),
      truncating(16, 25, never),
      truncating(16, 25, 1024)};
  expect_all_to_pass({}, summations);
  expect_all_to_pass({.type = ElementType::fp32}, summations);
}

TEST(CloseBound, AcceptsFp8UnitsWhereverTheirRunsStart) {
  const std::vector<Summation> promoted{truncating(32, 13, 128), truncating(32, 13, 64),
                                        truncating(32, 13, 128, 64), truncating(32, 13, 128, 11)};
  expect_all_to_pass({ElementType::e4m3, Arch::sm90}, promoted);
  expect_all_to_pass({ElementType::e4m3, Arch::sm90, Math::fast_accumulate},
                     {truncating(32, 13, never), truncating(32, 13, 640)});
  const auto at_the_limit_of_rocroller = [](Terms terms) {
    return exactly(terms) * (1 + 32.5 * std::sqrt(terms.size()) * 0x1p-23);
  };
  expect_all_to_pass({ElementType::e4m3, Arch::gfx950},
                     {truncating(32, 13, 32), truncating(8, 13, 8), at_the_limit_of_rocroller});
}

TEST(CloseBound, AcceptsTf32CutOrRounded) {
  for (const bool rounds : {false, true}) {
    expect_all_to_pass({ElementType::fp32, Arch::sm90, Math::tf32}, {truncating(8, 25, never)},
                       [=](double x) {
                         const double step = x == 0 ? 1 : leading_bit_of(x) * 0x1p-10;
                         return (rounds ? std::rint(x / step) : std::trunc(x / step)) * step;
                       });
  }
}

/// The larger of two, since one step can sum to nearly nothing.
double without_a_step(Terms terms) {
  const double first = exactly(terms.subspan(160, 32));
  const double second = exactly(terms.subspan(192, 32));
  return exactly(terms) - (std::fabs(first) > std::fabs(second) ? first : second);
}

double as_zero(Terms /*terms*/) { return 0; }
double through_bf16(Terms terms) { return stored_as(ElementType::bf16, exactly(terms)); }

bool rejects(const Setting& setting, const Extents& extents, const Summation& spoilt) {
  const Problem problem(setting, extents, normal_data);
  return problem.verdict(exactly).ok() && !problem.verdict(spoilt).ok();
}

TEST(CloseBound, RejectsWhatTheBoundOfEachElementLetsThrough) {
  for (const Setting& setting :
       {Setting{}, Setting{.output = ElementType::fp16},
        Setting{ElementType::fp32, Arch::gfx942, Math::split_bf16},
        Setting{ElementType::fp32, Arch::sm90, Math::tf32}, Setting{ElementType::e4m3, Arch::sm90},
        Setting{ElementType::e4m3, Arch::gfx950}}) {
    SCOPED_TRACE(concat(name_of(setting.type), " on ", name_of(setting.arch), " in mode ",
                        static_cast<int>(setting.math), " to ", name_of(setting.output)));
    EXPECT_TRUE(rejects(setting, {1, 1, 131072}, as_zero));
    EXPECT_TRUE(rejects(setting, {1, 1, 16384}, without_a_step));
    EXPECT_TRUE(rejects(setting, {4, 8, 4096}, through_bf16));
  }
  for (const ElementType output : {ElementType::bf16, ElementType::e4m3}) {
    EXPECT_TRUE(rejects({.output = output}, {1, 1, 131072}, as_zero));
    EXPECT_TRUE(rejects({.output = output}, {4, 8, 16384}, without_a_step));
  }
  const Setting fast{ElementType::e4m3, Arch::sm90, Math::fast_accumulate};
  EXPECT_TRUE(rejects(fast, {1, 2, 131072}, as_zero));
  EXPECT_TRUE(rejects(fast, {4, 8, 16384}, without_a_step));
}

TEST(CloseBound, FindsOneWrongElementAmongMany) {
  int calls = 0;
  EXPECT_TRUE(rejects({}, {24, 24, 8192},
                      [&](Terms terms) { return exactly(terms) + (++calls == 301 ? 1 : 0); }));
}

}  // namespace
}  // namespace wavetile::reference::detail
