// Instance names, both ways. Their fields stand in Composable Kernel's order:
//   gemm_TYPES_LAYOUTS_PIPELINE_EPILOGUE_SCHEDULER_PADM_PADN_PADK_PERSISTENT_TILE_WARPS_WARPTILE
// or gemm_TYPES_LAYOUTS_default, and then _multid_FUNCTOR_dCOUNT, _grouped_AXIS and _MATH where
// they apply.
#pragma once

#include <string>
#include <string_view>
#include <wavetile/registry/words.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile::detail {

/// Readers return what is wrong with their text, or null.
using Fault = const char*;

constexpr bool read_count(std::string_view digits, int& count) {
  if (digits.empty() || digits.size() > 6) return false;
  count = 0;
  for (const char digit : digits) {
    if (digit < '0' || digit > '9') return false;
    count = 10 * count + (digit - '0');
  }
  return true;
}

/// ELEMENT or ELEMENTxSCALE. For groups their size comes first, and any zeros last.
constexpr bool read_after_prefix(std::string_view text, InputType& input) {
  if (input.scales == Scales::groups) {
    const std::size_t digits = min(text.find_first_not_of("0123456789"), text.size());
    if (!read_count(text.substr(0, digits), input.group)) return false;
    text.remove_prefix(digits);
    for (const auto& [suffix, zeros] : zeros_words) {
      if (!is_same_word(text.substr(text.size() - min(suffix.size(), text.size())), suffix))
        continue;
      input.zeros = zeros;
      text.remove_suffix(suffix.size());
      break;
    }
  }
  const std::size_t times = min(text.find_first_of("xX"), text.size());
  return read_word(element_words, text.substr(0, times), input.element) &&
         (times == text.size() || read_word(element_words, text.substr(times + 1), input.scale));
}

constexpr bool read_input_type(std::string_view text, InputType& input) {
  for (const auto& [prefix, scales] : scales_words) {
    input = {.scales = scales};
    if (is_same_word(text.substr(0, prefix.size()), prefix) &&
        read_after_prefix(text.substr(prefix.size()), input))
      return true;
  }
  return false;
}

/// Composable Kernel's: int32 for plain int8, and fp16 for other quantised inputs.
constexpr ElementType usual_output(const InputType& input) {
  if (input == InputType{ElementType::int8}) return ElementType::int32;
  return is_quantized(input.element) ? ElementType::fp16 : input.element;
}

constexpr Fault fault_in(const InputType& input) {
  const auto [element, scales, scale, group, zeros] = input;
  const bool is_quantized_integer = is_integer(element) && is_quantized(element);
  const bool has_blocks = scales == Scales::row_blocks || scales == Scales::square_blocks;
  if (scales == Scales::mx && !is_narrow(element)) return "mx needs a narrow type";
  if (has_blocks && !is_fp8(element)) return "block and square need an FP8 type";
  if (scales == Scales::nv && element != ElementType::e2m1) return "nv needs fp4";
  if (scales == Scales::one && !is_quantized_integer) return "one needs an integer type";
  if (scales == Scales::groups && !is_quantized_integer && element != ElementType::e2m1)
    return "groups need an integer type or fp4";
  if (group != 0 && (group < 16 || (group & (group - 1)) != 0))
    return "a group is a power of two from 16, or 0 for all of K";
  if (element == ElementType::fp64 && scales != Scales::plain) return "fp64 takes no scales";
  const bool names_scale = scales != Scales::mx && scales != Scales::nv &&
                           (scales != Scales::plain || input.has_scalar());
  const bool suits = is_wide(scale) || (scale == ElementType::e8m0 && has_blocks) ||
                     (scale == ElementType::e4m3 && scales == Scales::groups);
  return scale == ElementType::fp32 || (names_scale && suits)
             ? nullptr
             : "these scales cannot be of that type";
}

constexpr Fault fault_in(const Types& types) {
  for (const InputType& input : {types.a, types.b}) {
    if (const Fault fault = fault_in(input)) return fault;
  }
  if (!can_multiply(types.a.element, types.b.element)) return "A and B cannot be of these types";
  if (types.a.zeros != Zeros::none && types.b.zeros != Zeros::none)
    return "only one of A and B can have zeros";
  const ElementType sums = sum_type({.type = types.a.element, .scaling = types.a.scaling()},
                                    {.type = types.b.element, .scaling = types.b.scaling()});
  const bool suits = types.e == sums || (sums != ElementType::fp64 &&
                                         (is_wide(types.e) || types.e == ElementType::int8));
  return suits ? nullptr
               : "E must be fp16, bf16, fp32 or int8, or int32 for int8 by int8, and fp64 for fp64";
}

/// INPUTS, INPUTS-E or A-B-E.
constexpr Fault read_types(std::string_view text, Types& types) {
  constexpr Fault unknown =
      "the types must be as in fp16, bf16, fp32, fp8, bf8, fp8fnuz, mxfp4, int8, fp64, fp8-bf16 "
      "(inputs and "
      "E), or blockfp8-squarefp8-bf16 and fp16-g128uint4xfp16z-fp16 (A, B and E)";
  if (text.ends_with('-') || !read_input_type(take_until(text, '-'), types.a)) return unknown;
  types.b = types.a;
  types.e = usual_output(types.a);
  if (text.empty()) return fault_in(types);
  const std::string_view second = take_until(text, '-');
  if (!text.empty() && !read_input_type(second, types.b)) return unknown;
  return read_word(element_words, text.empty() ? second : text, types.e) ? fault_in(types)
                                                                         : unknown;
}

constexpr Fault read_ds(std::string_view letters, DKinds& ds) {
  if (letters.size() > max_ds) return "an instance has at most 4 Ds";
  for (ds.count = 0; !letters.empty(); letters.remove_prefix(1)) {
    if (!read_word(d_words, letters.substr(0, 1), ds.kinds[ds.count++])) {
      return "a D's letter must be r or c for a matrix, m or n for a vector, or s for a scalar";
    }
  }
  return nullptr;
}

/// A letter each for A, B and E, and then any for the Ds.
constexpr Fault read_layouts(std::string_view text, Layouts& layouts, DKinds& ds) {
  layouts.is_b_prepacked = text.size() >= 3 && lowered(text[1]) == 'p';
  const bool is_read =
      text.size() >= 3 && read_word(layout_words, text.substr(0, 1), layouts.a) &&
      read_word(layout_words, layouts.is_b_prepacked ? "c" : text.substr(1, 1), layouts.b) &&
      read_word(layout_words, text.substr(2, 1), layouts.e);
  if (!is_read) {
    return "a layout must begin with r or c for each of A, B and E, as in rcr, or p for a "
           "prepacked B";
  }
  return read_ds(text.substr(3), ds);
}

constexpr Fault fault_in_gate_or_groups(const Signature& signature) {
  if (signature.is_plain()) return nullptr;
  if (signature.layouts.e != Layout::row_major)
    return "a gated, grouped or prepacked instance's E must be row-major";
  if (signature.is_gated() && signature.ds.count > 1) return "SwiGlu and GeGlu take at most one D";
  if (signature.is_gated() && signature.group_axis == Axis::n)
    return "groups of columns cannot be gated";
  const auto [a, b, e] = signature.types;
  if (signature.is_gated() && e == ElementType::fp64) return "fp64 cannot be gated";
  if (signature.group_axis == Axis::k &&
      (a.has_groups() || b.has_groups() || signature.layouts.is_b_prepacked))
    return "groups of depth take neither group scales nor a prepacked B";
  const bool has_blocks = a.scaling() != Scaling::none || b.scaling() != Scaling::none;
  if (signature.group_axis == Axis::k && !has_blocks &&
      (is_packed(a.element) || is_packed(b.element)))
    return "groups of depth take packed elements only with block scales";
  return nullptr;
}

/// Gives a signature that is otherwise complete its `count` Ds. With no letter they lie as E does,
/// and one letter serves all.
constexpr Fault set_ds(Signature& signature, const DKinds& letters, int count) {
  if (count > max_ds) return "an instance has at most 4 Ds";
  if (letters.count > 1 && letters.count != count) {
    return "the layout must have one letter for all Ds, or one for each";
  }
  if (signature.functor == Functor::linear && count > 1) return "Linear takes at most one D";
  if (signature.functor == Functor::gelu_gradient && count != 1) return "GeluGradient takes one D";
  signature.ds = {};
  for (int i = 0; i < count; ++i) {
    signature.ds.add(letters.count == 0 ? full_kind(signature.layouts.e)
                                        : letters.kinds[min(i, letters.count - 1)]);
  }
  return fault_in_gate_or_groups(signature);
}

constexpr bool read_shape(std::string_view text, Shape& shape) {
  const char times = text.find('X') == std::string_view::npos ? 'x' : 'X';
  return read_count(take_until(text, times), shape.m) &&
         read_count(take_until(text, times), shape.n) && read_count(text, shape.k);
}

/// Reads the fields after the pipeline.
constexpr Fault read_policy(std::string_view& text, Policy& policy) {
  const auto next = [&] { return take_until(text, '_'); };
  if (!read_word(epilogue_words, next(), policy.epilogue)) return "the epilogue is unknown";
  if (!read_word(scheduler_words, next(), policy.scheduler)) return "the scheduler is unknown";
  for (bool* pads : {&policy.pad.m, &policy.pad.n, &policy.pad.k}) {
    if (!read_word(truth_words, next(), *pads)) return "each pad must be True or False";
  }
  if (!read_word(toggle_words, next(), policy.persistent))
    return "persistent must be True or False";
  for (Shape* shape : {&policy.tile, &policy.warps, &policy.warp_tile}) {
    if (!read_shape(next(), *shape)) return "tile, warps and warp tile must each be as in 2x2x1";
  }
  return nullptr;
}

struct ReadName {
  InstanceSpec spec{};
  Fault fault = nullptr;
};

constexpr Fault read_name(std::string_view text, InstanceSpec& spec) {
  Signature& signature = spec.signature;
  const auto next = [&] { return take_until(text, '_'); };
  if (!is_same_word(next(), "gemm")) return "it must begin with gemm_";
  if (const Fault fault = read_types(next(), signature.types)) return fault;
  DKinds letters;
  if (const Fault fault = read_layouts(next(), signature.layouts, letters)) return fault;

  const std::string_view pipeline = next();
  spec.is_default = is_same_word(pipeline, "default");
  if (!spec.is_default) {
    if (!read_word(pipeline_words, pipeline, spec.policy.pipeline))
      return "the pipeline is unknown";
    if (const Fault fault = read_policy(text, spec.policy)) return fault;
  }

  int count = 0;
  if (is_same_word(text.substr(0, 7), "multid_")) {
    next();
    if (!read_word(functor_words, next(), signature.functor)) return "the functor is unknown";
    const std::string_view ds = next();
    if (ds.empty() || lowered(ds[0]) != 'd' || !read_count(ds.substr(1), count)) {
      return "the count of Ds must follow the functor, as in d2";
    }
  }
  if (is_same_word(text.substr(0, 8), "grouped_")) {
    next();
    if (!read_word(group_words, next(), signature.group_axis))
      return "the groups must be of rows, columns or depth";
  }
  if (count == 0 && letters.count > 0) return "the layout names a D, but there is none";
  if (!text.empty() && !read_word(math_words, text, signature.math)) return "its end is unknown";
  spec.policy.math = signature.math;
  return set_ds(signature, letters, count);
}

constexpr ReadName read_name(std::string_view text) {
  ReadName name;
  name.fault = read_name(text, name.spec);
  return name;
}

inline std::string text_of(const Types& types) {
  const auto input = [](const InputType& type) {
    return concat(
        word_for(scales_words, type.scales),
        type.scales == Scales::groups ? concat(type.group) : "",
        word_for(element_words, type.element),
        type.scale == ElementType::fp32 ? "" : concat("x", word_for(element_words, type.scale)),
        word_for(zeros_words, type.zeros));
  };
  if (types.a == types.b && types.e == usual_output(types.a)) return input(types.a);
  return concat(input(types.a), types.a == types.b ? "" : concat("-", input(types.b)), "-",
                word_for(element_words, types.e));
}

inline std::string layouts_of(const Signature& signature) {
  std::string ds;
  for (int i = 0; i < signature.ds.count; ++i) ds += word_for(d_words, signature.ds.kinds[i]);
  if (!ds.empty() && ds.find_first_not_of(ds[0]) == std::string::npos) ds.resize(1);
  const auto [a, b, e, is_b_prepacked] = signature.layouts;
  return concat(word_for(layout_words, a), is_b_prepacked ? "p" : word_for(layout_words, b),
                word_for(layout_words, e), ds);
}

inline std::string text_of(const Shape& shape) {
  return concat(shape.m, "x", shape.n, "x", shape.k);
}

inline std::string text_of(const Policy& policy) {
  const auto truth = [](bool value) { return word_for(truth_words, value); };
  return concat(
      word_for(pipeline_words, policy.pipeline), "_", word_for(epilogue_words, policy.epilogue),
      "_", word_for(scheduler_words, policy.scheduler), "_", truth(policy.pad.m), "_",
      truth(policy.pad.n), "_", truth(policy.pad.k), "_", word_for(toggle_words, policy.persistent),
      "_", text_of(policy.tile), "_", text_of(policy.warps), "_", text_of(policy.warp_tile));
}

/// What follows the policy in a name.
inline std::string suffix_of(const Signature& signature) {
  std::string suffix;
  if (signature.is_fused()) {
    suffix =
        concat("_multid_", word_for(functor_words, signature.functor), "_d", signature.ds.count);
  }
  if (signature.group_axis != Axis::none)
    suffix += concat("_grouped_", word_for(group_words, signature.group_axis));
  if (signature.math != Math::precise) suffix += concat("_", word_for(math_words, signature.math));
  return suffix;
}

/// A name without `gemm_` and the policy.
inline std::string text_of(const Signature& signature) {
  return concat(text_of(signature.types), "_", layouts_of(signature), suffix_of(signature));
}

inline std::string name_of(const InstanceSpec& spec) {
  return concat("gemm_", text_of(spec.signature.types), "_", layouts_of(spec.signature), "_",
                spec.is_default ? "default" : text_of(spec.policy), suffix_of(spec.signature));
}

}  // namespace wavetile::detail
