// MX in all three widths, mixed with each other and with 16-bit activations on either side.
#include "kernel.hpp"

namespace wavetile::test {
namespace {

void add_kernels() {
  Kernel<By<Mx<e2m1>, Mx<e2m3>>, float, rcr, Add>::add<Arch::gfx906,
                                                       Policy{.tile = {64, 64, 32}}>();
  Kernel<By<fp16, Mx<e3m2>>, fp16, rcc, Gelu, PerColumn<fp16>>::add<
      Arch::gfx906, Policy{.tile = {64, 64, 64}, .warps = {2, 2, 2}, .warp_tile = {32, 32, 32}}>();

  Kernel<By<Mx<e3m2>, bf16>, float, rrr, Add>::add<Arch::gfx908>();
  Kernel<By<Mx<e5m2>, Mx<e2m1>>, bf16, rrc, Relu, PerRow<float>>::add<
      Arch::gfx908, Policy{.tile = {64, 64, 64}, .pipeline = Pipeline::mem, .persistent = true}>();

  Kernel<By<Mx<e4m3>, Mx<e2m3>>, Output<fp16>, ccr, MultiDMultiply,
         Rows<fp16>>::add<Arch::gfx90a>();
  Kernel<By<Mx<e2m1>, fp16>, float, rcr, Add>::add<
      Arch::gfx90a, Policy{.tile = {32, 64, 128}, .warps = {1, 1, 4}, .warp_tile = {16, 32, 16}}>();

  Kernel<By<Mx<e4m3>, Mx<e2m1>>, fp16, rcr, FastGelu, PerColumn<fp16>>::add<Arch::gfx942>();
  Kernel<By<bf16, Input<e2m3, Scaling::mx, Factors::one>>, float, rcr,
         Add>::add<Arch::gfx942, Policy{.tile = {64, 128, 64}, .pipeline = Pipeline::compv3}>();

  Kernel<By<Mx<e4m3>, Mx<e5m2>>, fp16, rrr, Linear, Rows<fp16>>::add<Arch::gfx950>();
  Kernel<By<Mx<e2m3>, Mx<e2m1>>, float, rcr, Add>::add<Arch::gfx950>();
  Kernel<By<Mx<e5m2>, Mx<e3m2>>, Output<e4m3>, ccc, Gelu,
         Columns<bf16>>::add<Arch::gfx950, Policy{.tile = {128, 64, 128},
                                                  .warps = {2, 1, 2},
                                                  .warp_tile = {32, 32, 64},
                                                  .pipeline = Pipeline::mem,
                                                  .persistent = true}>();
  Kernel<By<Mx<e2m1>, e3m2>, bf16, rcr, Custom, Rows<float>, PerRow<bf16>>::add<
      Arch::gfx950,
      Policy{.tile = {64, 64, 256}, .warp_tile = {16, 16, 256}, .pipeline = Pipeline::compv4}>();
}

const Registration registration(add_kernels);

}  // namespace
}  // namespace wavetile::test
