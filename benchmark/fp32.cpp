#include "cases.hpp"

void wavetile::bench::add_fp32_cases() {
  add_square<float>(4096);
  add_bert<float>();
}
