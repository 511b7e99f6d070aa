// Explicit policies. Each target has both block widths, both epilogues, a persistent kernel, and,
// with the narrow types' tables, every pipeline and scheduler and waves along k.
#include "kernel.hpp"

namespace wavetile::test {
namespace {

void add_kernels() {
  Kernel<fp16, fp16, rcr, Gelu, Rows<fp16>>::add<Arch::gfx906,
                                                 Policy{.tile = {128, 64, 32},
                                                        .warps = {4, 2, 1},
                                                        .warp_tile = {16, 16, 16},
                                                        .pipeline = Pipeline::compv3,
                                                        .scheduler = Scheduler::interwave}>();
  Kernel<bf16, bf16, crr, Add, PerColumn<bf16>>::add<Arch::gfx906,
                                                     Policy{.tile = {64, 64, 16},
                                                            .warps = {2, 1, 2},
                                                            .warp_tile = {32, 32, 8},
                                                            .pipeline = Pipeline::mem,
                                                            .epilogue = Epilogue::direct,
                                                            .persistent = true}>();
  Kernel<float, fp16, rrc, Custom, Columns<float>,
         Scalar<bf16>>::add<Arch::gfx906, Policy{.tile = {32, 96, 24}, .warp_tile = {16, 32, 8}}>();
  Kernel<fp16, float, ccc, MultiDMultiply, PerRow<float>>::add<Arch::gfx906,
                                                               Policy{.tile = {64, 128, 64},
                                                                      .warp_tile = {32, 16, 64},
                                                                      .pad = {false, false, false},
                                                                      .persistent = true}>();

  Kernel<bf16, bf16, rrr, Linear, Rows<bf16>>::add<Arch::gfx908,
                                                   Policy{.tile = {128, 64, 16},
                                                          .warps = {4, 2, 1},
                                                          .warp_tile = {32, 32, 4},
                                                          .scheduler = Scheduler::interwave}>();
  Kernel<fp16, fp16, crc, FastGelu>::add<Arch::gfx908, Policy{.tile = {64, 128, 32},
                                                              .warp_tile = {32, 32, 8},
                                                              .epilogue = Epilogue::direct}>();
  Kernel<float, float, ccr, Relu, Rows<fp16>,
         PerRow<fp16>>::add<Arch::gfx908, Policy{.tile = {64, 64, 8},
                                                 .warp_tile = {32, 16, 4},
                                                 .pipeline = Pipeline::compv3,
                                                 .persistent = true}>();
  Kernel<fp16, bf16, rcr, Add>::add<
      Arch::gfx908, Policy{.tile = {16, 16, 48}, .warps = {1, 1, 3}, .pad = {true, false, true}}>();

  Kernel<bf16, float, rcc, Linear, Columns<float>>::add<Arch::gfx90a,
                                                        Policy{.tile = {128, 128, 32},
                                                               .warps = {4, 2, 1},
                                                               .warp_tile = {32, 32, 16},
                                                               .pipeline = Pipeline::compv3,
                                                               .epilogue = Epilogue::direct,
                                                               .persistent = true}>();
  Kernel<bf16, bf16, ccr, MultiDMultiply, Rows<bf16>, Rows<float>>::add<
      Arch::gfx90a, Policy{.tile = {96, 48, 32}, .warps = {1, 3, 1}, .warp_tile = {16, 16, 8}}>();
  Kernel<fp16, fp16, rrc, GeluGradient,
         PerColumn<float>>::add<Arch::gfx90a, Policy{.tile = {64, 192, 64},
                                                     .warp_tile = {16, 32, 32},
                                                     .pipeline = Pipeline::mem,
                                                     .scheduler = Scheduler::interwave,
                                                     .pad = {false, true, false}}>();
  Kernel<fp16, float, ccr,
         Add>::add<Arch::gfx90a, Policy{.tile = {32, 32, 32}, .math = Math::flush_subnormals}>();
  Kernel<float, bf16, crr, Silu, Scalar<float>>::add<
      Arch::gfx90a,
      Policy{.tile = {64, 64, 32}, .warp_tile = {32, 32, 16}, .math = Math::split_bf16}>();

  Kernel<fp16, fp16, ccr, Add, Rows<fp16>, Columns<bf16>, PerRow<float>, PerColumn<fp16>,
         Scalar<bf16>>::add<Arch::gfx942, Policy{.tile = {128, 128, 32},
                                                 .warps = {4, 2, 1},
                                                 .warp_tile = {16, 32, 16},
                                                 .pipeline = Pipeline::mem,
                                                 .scheduler = Scheduler::interwave}>();
  Kernel<fp16, fp16, rcr, Custom, Rows<float>,
         PerColumn<fp16>>::add<Arch::gfx942, Policy{.tile = {128, 128, 32},
                                                    .warps = {2, 2, 1},
                                                    .warp_tile = {32, 32, 16},
                                                    .pad = {false, false, false},
                                                    .persistent = true}>();
  Kernel<bf16, fp16, rrc, Relu, Columns<fp16>,
         PerRow<bf16>>::add<Arch::gfx942, Policy{.tile = {256, 256, 64},
                                                 .warps = {2, 2, 1},
                                                 .warp_tile = {32, 32, 8},
                                                 .pipeline = Pipeline::compv3}>();
  Kernel<fp16, fp16, crr, Add>::add<Arch::gfx942, Policy{.tile = {256, 256, 32},
                                                         .warps = {2, 4, 1},
                                                         .pipeline = Pipeline::compv3}>();
  Kernel<float, float, crr, MultiDMultiply, PerColumn<float>,
         Rows<bf16>>::add<Arch::gfx942, Policy{.tile = {64, 128, 16},
                                               .warps = {1, 2, 2},
                                               .warp_tile = {32, 32, 4},
                                               .epilogue = Epilogue::direct,
                                               .persistent = false,
                                               .math = Math::tf32}>();

  Kernel<fp16, fp16, rcr, Linear, Rows<fp16>>::add<Arch::gfx950,
                                                   Policy{.tile = {256, 128, 64},
                                                          .warps = {4, 2, 1},
                                                          .warp_tile = {32, 32, 16},
                                                          .scheduler = Scheduler::interwave,
                                                          .persistent = true}>();
  Kernel<bf16, float, crc, GeluGradient, Rows<bf16>>::add<Arch::gfx950,
                                                          Policy{.tile = {128, 64, 32},
                                                                 .warps = {4, 4, 1},
                                                                 .warp_tile = {16, 16, 16},
                                                                 .pipeline = Pipeline::compv4,
                                                                 .epilogue = Epilogue::direct}>();
  Kernel<bf16, bf16, rrr, Custom, PerRow<float>,
         Rows<bf16>>::add<Arch::gfx950, Policy{.tile = {64, 64, 128},
                                               .warps = {2, 1, 2},
                                               .warp_tile = {32, 32, 64},
                                               .pad = {true, true, false}}>();
  Kernel<float, fp16, crr, Add, Scalar<fp16>>::add<
      Arch::gfx950, Policy{.tile = {192, 128, 32}, .warp_tile = {32, 16, 16}}>();
}

const Registration registration(add_kernels);

}  // namespace
}  // namespace wavetile::test
