#include "cases.hpp"

void wavetile::bench::add_fp16_cases() {
  for (const Index size : {2048, 4096, 8192}) add_square<fp16>(size);
  add_fused<fp16>("fused", 16384, 3072, 768);
  add_fused<fp16>("fused", 4096, 4096, 4096);
  add_fused<fp16>("fused", 8192, 8192, 1024);
  add_case<Plain<fp16>>("unaligned", {4095, 4097, 4099});
  add_vision_and_bert<fp16>("fp16");
}
