#include <gtest/gtest.h>

#include <wavetile/dispatch/check.hpp>
#include <wavetile/dispatch/choices.hpp>

namespace wavetile::detail {
namespace {

using enum Arch;

Resolution resolved(const Policy& policy, Arch arch, ElementType input = ElementType::fp16,
                    Layout e_layout = Layout::row_major) {
  return resolve(policy, e_layout, arch, {input, input});
}

TEST(Rules, EachHasAPolicyThatBreaksIt) {
  struct Case {
    Policy policy;
    Arch arch;
    Rule rule;
  };
  const Case cases[] = {
      {{.tile = {-64, 64, 32}}, gfx942, Rule::tile_range},
      {{.warps = {17, 1, 1}}, gfx942, Rule::warps_range},
      {{.warp_tile = {16, 16, -1}}, sm90, Rule::warp_tile_range},
      {{.tile = {64, 64, 24}}, gfx942, Rule::tile_k_bytes},
      {{.warp_tile = {4, 64, 16}}, gfx942, Rule::warp_tile_m},
      {{.warp_tile = {16, 64, 16}}, gfx942, Rule::warp_tile_n},
      {{.tile = {64, 64, 48}, .warp_tile = {16, 16, 48}}, gfx942, Rule::warp_tile_k_power},
      {{.warp_tile = {16, 16, 8}}, gfx942, Rule::warp_tile_k_depth},
      {{.warps = {2, 2, 2}}, gfx942, Rule::warps_k},
      {{.warps = {8, 4, 1}}, gfx942, Rule::warp_count},
      {{.tile = {96, 64, 32}, .warps = {4, 1, 1}}, gfx942, Rule::tile_m_split},
      {{.tile = {64, 100, 32}}, gfx942, Rule::tile_n_split},
      {{.tile = {64, 64, 32}, .warp_tile = {16, 16, 64}}, gfx942, Rule::tile_k_split},
      {{.tile = {256, 256, 64}}, gfx942, Rule::lds_size},
      {{.tile = {256, 256, 64}}, gfx950, Rule::none},
      {{.tile = {256, 256, 32}, .warps = {2, 1, 1}}, gfx942, Rule::accumulator_count},
      {{.tile = {32, 64, 32}}, sm90, Rule::sm90_tile_m},
      {{.tile = {64, 320, 32}}, sm90, Rule::sm90_tile_n},
      {{.tile = {64, 64, 512}}, sm90, Rule::sm90_tile_k},
      {{.tile = {256, 256, 32}}, sm90, Rule::sm90_tile_area},
      {{.tile = {128, 256, 256}}, sm90, Rule::sm90_shared_size},
  };
  for (const auto& [policy, arch, rule] : cases) {
    EXPECT_STREQ(message_of(resolved(policy, arch).broken), message_of(rule));
  }
}

TEST(Rules, NameTheCallersAxesWhenEIsColumnMajor) {
  const Resolution result =
      resolved({.tile = {100, 64, 32}}, gfx942, ElementType::fp16, Layout::col_major);
  EXPECT_EQ(result.broken, Rule::tile_m_split);
  EXPECT_EQ(result.policy.tile, (Shape{64, 100, 32}));
}

TEST(Rules, AutomaticFieldsSuitTheGivenOnes) {
  const Policy partial[] = {{},
                            {.tile = {64, 192}},
                            {.tile = {256, 64, 16}},
                            {.warps = {3, 1}},
                            {.warps = {4, 4}, .warp_tile = {32, 32}},
                            {.warp_tile = {16, 32, 32}}};
  for (const Policy& policy : partial) {
    for (int arch = 0; arch < arch_count; ++arch) {
      for (const auto input : {ElementType::fp16, ElementType::bf16, ElementType::fp32}) {
        EXPECT_STREQ(message_of(resolved(policy, static_cast<Arch>(arch), input).broken), "");
      }
    }
  }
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
        const ProblemTraits traits{input, ElementType::fp32, d_bytes, 2};
        EXPECT_EQ(Default<TileSize::large>::resolve(arch, traits).broken, Rule::none);
        EXPECT_EQ(Default<TileSize::medium>::resolve(arch, traits).broken, Rule::none);
        EXPECT_EQ(Default<TileSize::small>::resolve(arch, traits).broken, Rule::none);
      }
    }
  }
}

TEST(Rules, CountsBeyond32BitsAreRefused) {
  const Policy policy{.tile = {16, 16, 16}};
  EXPECT_EQ(check_tiling(policy, 1, Index{1} << 35, 1, false).code(), StatusCode::too_large);
  EXPECT_EQ(check_tiling(policy, 1, 1, Index{1} << 35, false).code(), StatusCode::too_large);
  EXPECT_TRUE(check_tiling(policy, 1, Index{1} << 34, Index{1} << 34, false).ok());
}

}  // namespace
}  // namespace wavetile::detail
