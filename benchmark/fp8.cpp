#include "cases.hpp"

void wavetile::bench::add_fp8_cases() {
  using Fp8 = Factor<e4m3>;
  using Activations = Factor<e4m3, Scaling::row_blocks>;
  using Weights = Factor<e4m3, Scaling::square_blocks>;
  for (const Index size : {4096, 8192}) {
    const Case square{size, size, size};
    add_case<Operands<Fp8, Fp8, bf16>>("precise", square);
    add_case<Operands<Fp8, Fp8, bf16, false, Math::fast_accumulate>>("fast", square);
    add_case<Operands<Activations, Weights, bf16>>("blocks", square);
  }
  add_language_models<e4m3>("fp8");
}
