#include "cases.hpp"

void wavetile::bench::add_mx_cases() {
  using Fp8 = Factor<e4m3, Scaling::mx>;
  using Fp4 = Factor<e2m1, Scaling::mx>;
  add_case<Operands<Fp8, Fp8, bf16>>("mx", {4096, 4096, 4096});
  add_case<Operands<Fp8, Fp8, bf16>>("mx", {3840, 4096, 4096});
  add_case<Operands<Fp4, Fp4, bf16>>("mx", {3840, 4096, 4096});
  for (const Index rows : {16, 128, 256}) {
    add_case<Operands<Fp8, Fp8, bf16>>("few_rows", {rows, 8192, 8192});
    add_case<Operands<Fp4, Fp4, bf16>>("few_rows", {rows, 8192, 8192});
  }
}
