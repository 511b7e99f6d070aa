// Grouped kernels: each axis, as the caller and as the kernel sees it, with each kind of scale.
#include "kernel.hpp"

namespace wavetile::test {
namespace {

constexpr Policy persistent{.tile = {64, 64, 32}, .persistent = true};
constexpr Policy tile_by_tile{.tile = {64, 64, 32}, .persistent = false};

void add_kernels() {
  Kernel<bf16, bf16, rcr, Gelu, PerColumn<float>, Rows<bf16>>::add_grouped<Arch::gfx942, Axis::m>(
      "rows_bf16_default");
  Kernel<fp16, float, crr, Linear, Rows<float>>::add_grouped<Arch::gfx942, Axis::k, persistent>(
      "depth_fp16");
  Kernel<By<RowBlocks<e4m3>, Squares<e4m3>>, float, rcc,
         Add>::add_grouped<Arch::gfx950, Axis::m, tile_by_tile>("rows_fp8_blocks");
  Kernel<LineScaled<e4m3>, Output<fp16>, crc, Relu,
         Columns<fp16>>::add_grouped<Arch::gfx90a, Axis::n, persistent>("columns_fp8_lines");
  Kernel<By<bf16, Mx<e2m1>>, float, ccr, Add>::add_grouped<Arch::gfx908, Axis::m, tile_by_tile>(
      "rows_mx_weights");
#if WAVETILE_FULL_TESTS
  Kernel<float, fp16, rcc, Add, PerRow<fp16>>::add_grouped<Arch::gfx906, Axis::k, tile_by_tile>(
      "depth_fp32");
  Kernel<By<RowBlocks<e4m3>, Squares<e5m2>>, bf16, rrr, Add,
         Columns<bf16>>::add_grouped<Arch::gfx950, Axis::n, persistent>("columns_fp8_blocks");
#endif
}

const Registration registration(add_kernels);

}  // namespace
}  // namespace wavetile::test
