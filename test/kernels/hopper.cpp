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
}

const Registration registration(add_kernels);

}  // namespace
}  // namespace wavetile::test
