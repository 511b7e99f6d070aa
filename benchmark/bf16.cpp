#include "cases.hpp"

void wavetile::bench::add_bf16_cases() {
  for (const Index size : {2048, 4096, 8192}) add_square<bf16>(size);
  add_fused<bf16>("fused", 16384, 3072, 768);
}
