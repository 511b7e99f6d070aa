// What only Hopper tells apart: each wgmma width, each way to split a tile, and each swizzle.
#include "kernel.hpp"

namespace wavetile::test {
namespace {

void add_kernels() {
  Kernel<fp16, fp16, rcr, Add>::add<Arch::sm90, Policy{.tile = {128, 256, 64}}>();
  Kernel<bf16, bf16, crr, Gelu, Rows<bf16>, Columns<bf16>>::add<Arch::sm90,
                                                                Policy{.tile = {256, 128, 32}}>();
  Kernel<fp16, float, rrr, Relu, Columns<float>,
         PerRow<fp16>>::add<Arch::sm90, Policy{.tile = {192, 128, 16}}>();
  Kernel<bf16, fp16, ccr, Linear,
         Rows<fp16>>::add<Arch::sm90, Policy{.tile = {128, 192, 48}, .persistent = false}>();
  Kernel<fp16, bf16, rcr, FastGelu, PerColumn<float>>::add<Arch::sm90,
                                                           Policy{.tile = {64, 256, 128}}>();
  Kernel<fp16, fp16, crc, Add, Rows<float>, Rows<float>, Columns<float>, Columns<float>>::add<
      Arch::sm90, Policy{.tile = {64, 256, 64}, .epilogue = Epilogue::direct}>();
  Kernel<float, float, rcr, Add>::add<Arch::sm90, Policy{.tile = {128, 256, 8}}>();
  Kernel<float, float, rrr, Add, PerColumn<float>>::add<Arch::sm90,
                                                        Policy{.tile = {192, 128, 8}}>();

  // The modes of fp32. tf32 must transpose one operand, and the terms keep both layouts.
  Kernel<float, float, rrr, Add>::add<Arch::sm90, Policy{.tile = {128, 192}, .math = Math::tf32}>();
  Kernel<float, float, ccr, Linear,
         Rows<float>>::add<Arch::sm90, Policy{.tile = {128, 192}, .math = Math::split_bf16}>();

  // FP8 with and without promotion, and weights that are widened in registers.
  Kernel<By<Scaled<e4m3>, LineScaled<e5m2>>, float, rcr,
         Add>::add<Arch::sm90, Policy{.tile = {128, 256}, .math = Math::fast_accumulate}>();
  Kernel<e5m2, Output<bf16>, ccr, Relu, Columns<e4m3>>::add<
      Arch::sm90, Policy{.tile = {128, 192, 64}, .math = Math::fast_accumulate}>();
  Kernel<Scaled<e4m3>, bf16, rcc, Relu, Columns<bf16>,
         PerRow<float>>::add<Arch::sm90, Policy{.tile = {160, 128}}>();
  Kernel<By<RowBlocks<e5m2>, Squares<e4m3>>, bf16, rcr,
         Add>::add<Arch::sm90, Policy{.tile = {256, 128, 256}, .epilogue = Epilogue::direct}>();
  Kernel<By<Squares<e4m3>, RowBlocks<e4m3>>, float, rcr, Add>::add<Arch::sm90,
                                                                   Policy{.tile = {64, 192, 32}}>();
  Kernel<By<fp16, Mx<e2m3>>, Output<fp16>, rcr, Gelu, Rows<fp16>,
         PerColumn<float>>::add<Arch::sm90>();
  Kernel<By<bf16, Squares<e4m3>>, float, crr, Add>::add<Arch::sm90>();
  // The tile of 16 rows has the narrowest subtiles of Ds.
  Kernel<By<bf16, Mx<e2m1>>, Output<bf16>, rcr, Add, Columns<e4m3>, Columns<bf16>,
         PerRow<float>>::add<Arch::sm90>();
#if WAVETILE_FULL_TESTS
  Kernel<Scaled<e4m3>, float, rcr, Add>::add_grouped<Arch::sm90, detail::Axis::n,
                                                     Policy{.tile = {128, 160}}>("columns_160");
  Kernel<e5m2, Output<e4m3>, rcr,
         Add>::add<Arch::sm90, Policy{.tile = {128, 160}, .math = Math::fast_accumulate}>();
  Kernel<By<e2m1, fp16>, float, rcr, Add, Rows<float>, Columns<fp16>>::add<Arch::sm90>();
#endif
}

const Registration registration(add_kernels);

}  // namespace
}  // namespace wavetile::test
