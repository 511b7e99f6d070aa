#include "cases.hpp"

void wavetile::bench::add_bf16_cases() {
  for (const Index size : {2048, 4096, 8192}) add_square<bf16>(size);
  for (const Index columns : {1, 16}) add_case<Plain<bf16>>("few_columns", {8192, columns, 8192});
  add_language_models<bf16>("bf16");
}
