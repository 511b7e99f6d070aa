#include "cases.hpp"

void wavetile::bench::add_fp32_cases() {
  add_square<float>(4096);
  using Floats = Factor<float>;
  add_case<Operands<Floats, Floats, float, false, Math::tf32>>("tf32", {4096, 4096, 4096});
  add_case<Operands<Floats, Floats, float, false, Math::split_bf16>>("split_bf16",
                                                                     {4096, 4096, 4096});
  add_vision_and_bert<float>("fp32");
}
