#include "cases.hpp"

void wavetile::bench::add_bf16_cases() {
  for (const Index size : {2048, 4096, 8192}) add_square<bf16>(size);
  add_language_models<bf16>("bf16");
}
