// The library's own choice: each input type on each target, with layouts and epilogues spread.
#include "kernel.hpp"

namespace wavetile::test {
namespace {

void add_kernels() {
  Kernel<fp16, fp16, ccr, Linear, Rows<fp16>>::add<Arch::gfx906>();
  Kernel<bf16, float, rrc, Relu, PerRow<bf16>>::add<Arch::gfx906>();
  Kernel<float, float, rcr, FastGelu, PerColumn<float>>::add<Arch::gfx906>();

  Kernel<fp16, float, ccc, MultiDMultiply, Columns<float>, Scalar<fp16>>::add<Arch::gfx908>();
  Kernel<bf16, bf16, rcr, Gelu, Rows<bf16>, PerColumn<float>>::add<Arch::gfx908>();
  Kernel<float, fp16, crr, Add>::add<Arch::gfx908>();

  Kernel<fp16, bf16, rcr, Add>::add<Arch::gfx90a>();
  Kernel<bf16, fp16, crc, Custom, Rows<fp16>, PerColumn<bf16>>::add<Arch::gfx90a>();
  Kernel<float, float, rrr, Gelu, Rows<float>, Rows<float>>::add<Arch::gfx90a>();

  Kernel<fp16, fp16, rrr, Gelu, Rows<fp16>, Rows<fp16>>::add<Arch::gfx942>();
  Kernel<bf16, bf16, ccr, Add>::add<Arch::gfx942>();
  Kernel<float, float, ccc, Linear, Columns<float>>::add<Arch::gfx942>();

  Kernel<fp16, fp16, crr, FastGelu, PerColumn<fp16>, Rows<fp16>>::add<Arch::gfx950>();
  Kernel<bf16, bf16, rcc, Add, Columns<bf16>, PerRow<float>, PerColumn<fp16>,
         Scalar<float>>::add<Arch::gfx950>();
  Kernel<float, float, rrc, Relu>::add<Arch::gfx950, Math::split_bf16>();
}

const Registration registration(add_kernels);

}  // namespace
}  // namespace wavetile::test
