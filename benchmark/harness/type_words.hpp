// The names that PyTorch, rocBLAS and hipBLASLt give to types.
#pragma once

#include <optional>
#include <string>
#include <wavetile/registry/names.hpp>

namespace wavetile::bench {

constexpr detail::ElementType as_fnuz(detail::ElementType type) {
  if (!is_ocp_fp8(type)) return type;
  return is_bf8(type) ? detail::ElementType::e5m2_fnuz : detail::ElementType::e4m3_fnuz;
}

/// As in fp16, mxfp4, torch.bfloat16, Float8_e4m3fnuz or f16_r.
inline std::optional<detail::InputType> input_type_named(std::string_view name) {
  using detail::ElementType;
  // clang-format off
  static constexpr detail::Word<ElementType> words[] = {
      {"h", ElementType::fp16}, {"s", ElementType::fp32}, {"single", ElementType::fp32},
      {"tf32", ElementType::fp32}, {"xf32", ElementType::fp32},
      {"f8", ElementType::e4m3}, {"float8_e4m3fn", ElementType::e4m3},
      {"e4m3fn", ElementType::e4m3}, {"fp8_e4m3", ElementType::e4m3},
      {"float8_e5m2", ElementType::e5m2}, {"fp8_e5m2", ElementType::e5m2},
      {"f8_fnuz", ElementType::e4m3_fnuz}, {"fp8_fnuz", ElementType::e4m3_fnuz},
      {"float8_e4m3fnuz", ElementType::e4m3_fnuz}, {"e4m3fnuz", ElementType::e4m3_fnuz},
      {"bf8_fnuz", ElementType::e5m2_fnuz}, {"float8_e5m2fnuz", ElementType::e5m2_fnuz},
      {"e5m2fnuz", ElementType::e5m2_fnuz},
      {"f6", ElementType::e2m3}, {"f4", ElementType::e2m1}, {"d", ElementType::fp64}};
  // clang-format on
  if (detail::is_same_word(name.substr(0, 6), "torch.")) name.remove_prefix(6);
  if (name.ends_with("_r") || name.ends_with("_R")) name.remove_suffix(2);
  // PyTorch has FP4 only with scales.
  if (detail::is_same_word(name, "float4_e2m1fn_x2")) name = "mxfp4";
  detail::InputType type;
  if (read_word(words, name, type.element) || read_input_type(name, type)) return type;
  return {};
}

/// Whether it is those libraries' name of a type that Wavetile lacks, rather than a mistake.
inline bool is_foreign_type(std::string_view name) {
  const std::string word = detail::lowercase(std::string(name));
  return word.starts_with("torch.") || word.starts_with("c10::") || word.ends_with("_r") ||
         word.ends_with("_c") || word == "c" || word == "z";
}

/// An instance's E is never narrow. Returns what was changed, or nothing.
inline std::string widen_output(detail::Types& types) {
  if (!is_narrow(types.e)) return "";
  const std::string_view narrow = word_for(detail::element_words, types.e);
  types.e = detail::usual_output(types.a);
  return detail::concat("E is ", word_for(detail::element_words, types.e), " in place of ", narrow,
                        ", as no instance has a narrow E");
}

}  // namespace wavetile::bench
