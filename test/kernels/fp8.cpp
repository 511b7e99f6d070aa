// FP8 with float scales. Each target has all four formats, and each of its routes.
#include "kernel.hpp"

namespace wavetile::test {
namespace {

void add_kernels() {
  Kernel<By<Scaled<e4m3>, LineScaled<e5m2>>, Output<e4m3>, rcr, Relu,
         ScaledRows<e4m3>>::add<Arch::gfx906>();
  Kernel<By<RowBlocks<e4m3_fnuz>, Squares<e5m2_fnuz>>, float, crr,
         Add>::add<Arch::gfx906, Policy{.tile = {64, 64, 32}, .pipeline = Pipeline::mem}>();

  Kernel<By<RowBlocks<e4m3>, Squares<e5m2>>, bf16, rcr, Linear, Rows<bf16>>::add<Arch::gfx908>();
  Kernel<By<e5m2_fnuz, e4m3_fnuz>, float, ccc, MultiDMultiply,
         Columns<e5m2>>::add<Arch::gfx908, Policy{.tile = {64, 96, 96},
                                                  .warps = {2, 1, 3},
                                                  .warp_tile = {32, 32, 8},
                                                  .pad = {false, true, false}}>();
  Kernel<By<bf16, Squares<e4m3>>, float, rcr, Add>::add<Arch::gfx908,
                                                        Policy{.tile = {64, 64, 32}}>();

  Kernel<By<fp16, LineScaled<e5m2>>, float, rrr, Add>::add<Arch::gfx90a>();
  Kernel<By<e5m2_fnuz, Scaled<e4m3_fnuz>>, Output<e5m2_fnuz>, crc, Custom, Rows<e4m3_fnuz>,
         ScaledPerColumn<fp16>>::add<Arch::gfx90a, Policy{.tile = {128, 64, 64},
                                                          .epilogue = Epilogue::direct,
                                                          .persistent = true}>();

  Kernel<Scaled<e4m3>, Output<e4m3>, rcr, Linear, ScaledRows<bf16>>::add<Arch::gfx942>();
  Kernel<By<RowBlocks<e4m3_fnuz>, Squares<e5m2_fnuz>>, float, rrr, Add>::add<Arch::gfx942>();
  Kernel<By<LineScaled<e5m2_fnuz>, LineScaled<e4m3>>, float, ccc,
         Add>::add<Arch::gfx942, Policy{.tile = {128, 64, 64},
                                        .warps = {2, 1, 2},
                                        .warp_tile = {32, 32, 16},
                                        .pipeline = Pipeline::mem}>();
  Kernel<By<e5m2, e4m3>, Output<e4m3_fnuz>, crr, Gelu,
         ScaledPerColumn<float>>::add<Arch::gfx942, Policy{.tile = {64, 128, 32},
                                                           .scheduler = Scheduler::interwave,
                                                           .epilogue = Epilogue::direct}>();

  Kernel<By<e4m3, Scaled<e5m2>>, Output<e5m2>, crr, FastGelu, PerColumn<bf16>>::add<Arch::gfx950>();
  Kernel<By<RowBlocks<e4m3>, Squares<e4m3>>, float, rcc, Add>::add<Arch::gfx950>();
  Kernel<By<e5m2, e4m3>, float, rrr, Add>::add<Arch::gfx950, Policy{.tile = {64, 192, 64},
                                                                    .warp_tile = {32, 32, 16},
                                                                    .pipeline = Pipeline::async}>();
  Kernel<By<Squares<e4m3_fnuz>, RowBlocks<e5m2_fnuz>>, fp16, rcr, Relu, Scalar<e4m3>>::add<
      Arch::gfx950,
      Policy{.tile = {64, 64, 256}, .warps = {2, 1, 2}, .warp_tile = {32, 32, 128}}>();
}

const Registration registration(add_kernels);

}  // namespace
}  // namespace wavetile::test
