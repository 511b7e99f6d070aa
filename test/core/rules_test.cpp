#include <gtest/gtest.h>

#include <vector>
#include <wavetile/dispatch/resolve.hpp>
#include <wavetile/problem/check_tiling.hpp>

namespace wavetile::detail {
namespace {

using enum Arch;

Resolution resolved(const Policy& policy, Arch arch, ElementType input = ElementType::fp16,
                    Layout e_layout = Layout::row_major) {
  return resolve(policy, e_layout, arch, {{input}, {input}, input});
}

TEST(Rules, EachHasAPolicyThatBreaksIt) {
  struct Case {
    Policy policy;
    Arch arch;
    Rule rule;
  };
  const Case cases[] = {
      {{.tile = {-64, 64, 32}}, gfx942, rules::tile_range},
      {{.warps = {17, 1, 1}}, gfx942, rules::warps_range},
      {{.warp_tile = {16, 16, -1}}, sm90, rules::warp_tile_range},
      {{.tile = {64, 64, 24}}, gfx942, rules::tile_k_bytes},
      {{.pipeline = Pipeline::async}, gfx942, gfx9::rules::async_target},
      {{.warp_tile = {4, 64, 16}}, gfx942, gfx9::rules::warp_tile_m},
      {{.warp_tile = {16, 64, 16}}, gfx942, gfx9::rules::warp_tile_n},
      {{.tile = {64, 64, 48}, .warp_tile = {16, 16, 48}}, gfx942, gfx9::rules::warp_tile_k_power},
      {{.warp_tile = {16, 16, 8}}, gfx942, gfx9::rules::warp_tile_k_depth},
      {{.warps = {8, 4, 1}}, gfx942, gfx9::rules::warp_count},
      {{.tile = {96, 64, 32}, .warps = {4, 1, 1}}, gfx942, gfx9::rules::tile_m_split},
      {{.tile = {64, 100, 32}}, gfx942, gfx9::rules::tile_n_split},
      {{.tile = {64, 64, 32}, .warp_tile = {16, 16, 64}}, gfx942, gfx9::rules::tile_k_split},
      {{.tile = {256, 256, 64}}, gfx942, gfx9::rules::lds_size},
      {{.tile = {64, 64, 32}, .warps = {2, 2, 2}, .warp_tile = {16, 16, 32}},
       gfx942,
       gfx9::rules::tile_k_split},
      {{.tile = {256, 256, 64}, .pipeline = Pipeline::compv3}, gfx942, Rule{}},
      {{.tile = {256, 256, 128}, .pipeline = Pipeline::mem}, gfx942, gfx9::rules::lds_size_single},
      {{.tile = {256, 256, 64}}, gfx950, Rule{}},
      {{.tile = {256, 256, 32}, .warps = {2, 1, 1}}, gfx942, gfx9::rules::accumulator_count},
      {{.tile = {32, 64, 32}}, sm90, sm90::rules::tile_m},
      {{.tile = {64, 320, 32}}, sm90, sm90::rules::tile_n},
      {{.tile = {64, 64, 512}}, sm90, sm90::rules::tile_k},
      {{.tile = {256, 256, 32}}, sm90, sm90::rules::tile_area},
      {{.tile = {128, 256, 256}}, sm90, sm90::rules::shared_size},
  };
  for (const auto& [policy, arch, rule] : cases) {
    EXPECT_STREQ(resolved(policy, arch).broken.message, rule.message);
  }
}

constexpr OperandTraits mxfp4{ElementType::e2m1, Major::k, Scaling::mx};
constexpr OperandTraits blocks{ElementType::e4m3, Major::k, Scaling::row_blocks};

TEST(Rules, ASourceIsNeverLoadedStraightIntoLds) {
  const ProblemTraits traits{{.is_gathered = true}, {}};
  EXPECT_EQ(resolve({}, Layout::row_major, gfx950, traits).policy.pipeline, Pipeline::compv4);
  EXPECT_EQ(resolve({.pipeline = Pipeline::async}, Layout::row_major, gfx950, traits).broken,
            gfx9::rules::async_source);
}

TEST(Rules, EachChipStandsInThePlaceOfItsName) {
  for (int index = 0; index < gfx9_arch_count; ++index) {
    EXPECT_EQ(gfx9::chips[index].arch, static_cast<Arch>(index));
  }
}

TEST(Rules, OfNarrowTypesEachHaveAPolicyThatBreaksThem) {
  const auto broken = [](const Policy& policy, Arch arch, OperandTraits a, OperandTraits b) {
    return resolve(policy, Layout::row_major, arch, {a, b}).broken;
  };
  EXPECT_EQ(broken({.tile = {64, 64, 48}}, gfx942, {}, mxfp4), rules::tile_k_narrow);
  EXPECT_EQ(broken({.tile = {64, 64, 16}}, sm90, {}, mxfp4), rules::tile_k_narrow);
  EXPECT_EQ(broken({.tile = {64, 64, 96}}, sm90, blocks, blocks), rules::tile_k_blocks);
  EXPECT_EQ(broken({.pipeline = Pipeline::async}, gfx950, {}, mxfp4),
            gfx9::rules::async_conversion);
  EXPECT_EQ(broken({.warp_tile = {16, 16, 64}}, gfx942, {}, mxfp4),
            gfx9::rules::warp_tile_k_scales);
  EXPECT_EQ(broken({.warp_tile = {16, 16, 64}}, gfx950, mxfp4, mxfp4),
            gfx9::rules::warp_tile_k_depth);
  // Widened to bf16, it takes four times the room.
  EXPECT_EQ(broken({.tile = {128, 128, 256}}, gfx950, mxfp4, mxfp4), Rule{});
  EXPECT_EQ(broken({.tile = {128, 128, 128}}, gfx942, mxfp4, mxfp4), gfx9::rules::lds_size);
}

TEST(Rules, HopperHas160ColumnsOnlyForFp8WithoutBlocksAndAlongTheLinesOfE) {
  const auto broken = [](Shape tile, Layout e_layout, OperandTraits operands) {
    return resolve({.tile = tile}, e_layout, sm90, {operands, operands}).broken;
  };
  constexpr OperandTraits fp8{ElementType::e4m3};
  EXPECT_EQ(broken({128, 160}, Layout::row_major, fp8), Rule{});
  EXPECT_EQ(broken({160, 128}, Layout::col_major, fp8), Rule{});
  EXPECT_EQ(broken({160, 128}, Layout::row_major, fp8), sm90::rules::tile_m);
  EXPECT_EQ(broken({128, 160}, Layout::col_major, fp8), sm90::rules::tile_n);
  EXPECT_EQ(broken({192, 160}, Layout::row_major, fp8), sm90::rules::tile_n);
  EXPECT_EQ(broken({128, 160}, Layout::row_major, blocks), sm90::rules::tile_n);
  EXPECT_EQ(broken({128, 160}, Layout::row_major, {}), sm90::rules::tile_n);
}

template <Math M = Math::precise>
void expect_valid_defaults(Arch arch, const ProblemTraits& traits) {
  const int count = arch == sm90 ? sm90::default_count(M, traits) : gfx9::unaligned_default + 1;
  const auto default_on = arch == sm90 ? sm90::default_on : gfx9::default_on;
  for (int number = 0; number < count; ++number)
    EXPECT_STREQ(default_on(arch, number, M, traits).broken.message, "") << "default " << number;
}

TEST(Rules, DefaultsAreValidEverywhereInTheModesOfFp32) {
  for (int index = 0; index < arch_count; ++index) {
    for (const Major major : {Major::k, Major::mn}) {
      const OperandTraits floats{ElementType::fp32, major};
      expect_valid_defaults<Math::tf32>(static_cast<Arch>(index), {floats, floats});
      expect_valid_defaults<Math::split_bf16>(static_cast<Arch>(index), {floats, floats});
    }
  }
}

TEST(Rules, DefaultsAreValidEverywhereForEveryPairOfOperands) {
  using enum ElementType;
  std::vector<OperandTraits> operands{{fp16}, {bf16}};
  for (const ElementType type : {e4m3, e5m2, e4m3_fnuz, e5m2_fnuz, e2m3, e3m2, e2m1}) {
    for (const Scaling scaling :
         {Scaling::none, Scaling::mx, Scaling::row_blocks, Scaling::square_blocks}) {
      if (!is_fp8(type) && scaling > Scaling::mx) continue;
      for (const Major major : {Major::k, Major::mn}) operands.push_back({type, major, scaling});
    }
  }
  for (int index = 0; index < arch_count; ++index) {
    const auto arch = static_cast<Arch>(index);
    for (const OperandTraits& a : operands) {
      for (const OperandTraits& b : operands) {
        const ProblemTraits traits{a, b, fp32, 8, 3, 3};
        SCOPED_TRACE(concat(name_of(arch), " ", name_of(a.type), " ", name_of(b.type)));
        expect_valid_defaults(arch, traits);
        EXPECT_EQ(resolve({}, Layout::col_major, arch, traits).broken, Rule{});
      }
    }
  }
}

TEST(Rules, NameTheCallersAxesWhenEIsColumnMajor) {
  const Resolution result =
      resolved({.tile = {100, 64, 32}}, gfx942, ElementType::fp16, Layout::col_major);
  EXPECT_EQ(result.broken, gfx9::rules::tile_m_split);
  EXPECT_EQ(result.policy.tile, (Shape{64, 100, 32}));
}

TEST(Rules, AutomaticFieldsSuitTheGivenOnes) {
  const Policy partial[] = {{},
                            {.tile = {64, 192}},
                            {.tile = {256, 64, 16}},
                            {.warps = {3, 1}},
                            {.warps = {4, 4}, .warp_tile = {32, 32}},
                            {.warps = {2, 2, 2}},
                            {.tile = {64, 64}, .warps = {1, 1, 3}, .pipeline = Pipeline::mem},
                            {.scheduler = Scheduler::interwave},
                            {.warp_tile = {16, 32, 32}}};
  for (const Policy& policy : partial) {
    for (int arch = 0; arch < arch_count; ++arch) {
      for (const auto input : {ElementType::fp16, ElementType::bf16, ElementType::fp32}) {
        EXPECT_STREQ(resolved(policy, static_cast<Arch>(arch), input).broken.message, "");
      }
    }
  }
}

TEST(Rules, OnGfx9AModeRemainsOnlyWhereItHasAnEffect) {
  using enum Math;
  for (const Arch arch : {gfx906, gfx908, gfx90a, gfx942, gfx950}) {
    const auto mode_of = [&](Math math, ElementType input) {
      const Resolution result = resolved({.math = math}, arch, input);
      EXPECT_EQ(result.broken, Rule{});
      return result.policy.math;
    };
    EXPECT_EQ(mode_of(tf32, ElementType::fp32), arch == gfx942 ? tf32 : precise);
    EXPECT_EQ(mode_of(split_bf16, ElementType::fp32), arch >= gfx942 ? split_bf16 : precise);
    EXPECT_EQ(mode_of(fast_accumulate, ElementType::e4m3), precise);
    EXPECT_EQ(mode_of(tf32, ElementType::fp16), precise);
    EXPECT_EQ(mode_of(split_bf16, ElementType::bf16), precise);
  }
}

TEST(Rules, TheModesOfFp32HaveRulesOfTheirOwn) {
  const auto broken = [](const Policy& policy, Arch arch) {
    return resolved(policy, arch, ElementType::fp32).broken;
  };
  EXPECT_EQ(broken({.warp_tile = {16, 16, 4}, .math = Math::tf32}, gfx942),
            gfx9::rules::warp_tile_k_depth);
  EXPECT_EQ(broken({.warp_tile = {16, 16, 8}, .math = Math::split_bf16}, gfx942),
            gfx9::rules::warp_tile_k_depth);
  EXPECT_EQ(broken({.pipeline = Pipeline::async, .math = Math::split_bf16}, gfx950),
            gfx9::rules::async_conversion);
  EXPECT_EQ(broken({.tile = {128, 128, 32}}, gfx942), Rule{});
  EXPECT_EQ(broken({.tile = {128, 128, 32}, .pipeline = Pipeline::compv4, .math = Math::split_bf16},
                   gfx942),
            gfx9::rules::lds_size);
}

TEST(Rules, MemKeepsTwoToEightStepsInFlight) {
  const auto depth_of = [](Shape tile) {
    return gfx9::staged_steps(resolved({.tile = tile, .pipeline = Pipeline::mem}, gfx942).policy,
                              gfx9::gfx942, route_on(gfx942, {}));
  };
  EXPECT_EQ(depth_of({256, 256, 64}), 2);
  EXPECT_EQ(depth_of({128, 128, 32}), 4);
  EXPECT_EQ(depth_of({32, 32, 32}), 8);
}

TEST(Rules, HopperIgnoresTheFieldsThatDescribeWaves) {
  EXPECT_EQ(
      resolved({.warps = {4, 2, 1}, .warp_tile = {32, 32, 8}, .scheduler = Scheduler::intrawave},
               sm90)
          .policy,
      resolved({}, sm90).policy);
}

TEST(Rules, DefaultsAreValidEverywhereWithUpToEightFloatDs) {
  for (int index = 0; index < arch_count; ++index) {
    const auto arch = static_cast<Arch>(index);
    for (const auto input : {ElementType::fp16, ElementType::bf16, ElementType::fp32}) {
      for (int d_bytes = 0; d_bytes <= 32; d_bytes += 2) {
        const ProblemTraits traits{{input}, {input}, ElementType::fp32, d_bytes, 2};
        expect_valid_defaults(arch, traits);
      }
    }
  }
}

TEST(Rules, CountsBeyond32BitsAreRefused) {
  const auto check = [](Index m, Index n, Index k) {
    return check_tiling({.tile = {16, 16, 16}}, {{m, n, k}}, Axis::none);
  };
  EXPECT_EQ(check(1, Index{1} << 35, 1).code(), StatusCode::too_large);
  EXPECT_EQ(check(1, 1, Index{1} << 35).code(), StatusCode::too_large);
  EXPECT_TRUE(check(1, Index{1} << 34, Index{1} << 34).ok());
}

}  // namespace
}  // namespace wavetile::detail
