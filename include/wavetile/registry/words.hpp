// The words of instance names, which configs and tables use too. Letter case never matters.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <wavetile/registry/signature.hpp>
#include <wavetile/runtime/arch.hpp>

namespace wavetile::detail {

constexpr char lowered(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

inline std::string lowercase(std::string text) {
  for (char& letter : text) letter = lowered(letter);
  return text;
}

constexpr bool is_same_word(std::string_view x, std::string_view y) {
  if (x.size() != y.size()) return false;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (lowered(x[i]) != lowered(y[i])) return false;
  }
  return true;
}

/// Removes and returns what `text` has before `separator`, or all of it.
constexpr std::string_view take_until(std::string_view& text, char separator) {
  std::size_t length = 0;
  while (length < text.size() && text[length] != separator) ++length;
  const std::string_view taken = text.substr(0, length);
  text.remove_prefix(min(length + 1, text.size()));
  return taken;
}

/// The first word for a value is the one that is written.
template <class T>
struct Word {
  std::string_view text;
  T value;
};

template <class T, std::size_t N>
constexpr bool read_word(const Word<T> (&words)[N], std::string_view text, T& value) {
  for (const Word<T>& word : words) {
    if (!is_same_word(word.text, text)) continue;
    value = word.value;
    return true;
  }
  return false;
}

template <class T, std::size_t N>
constexpr std::string_view word_for(const Word<T> (&words)[N], const T& value) {
  for (const Word<T>& word : words) {
    if (word.value == value) return word.text;
  }
  return "?";
}

/// Each value once, for a message.
template <class T, std::size_t N>
std::string list_of(const Word<T> (&words)[N]) {
  std::string list;
  for (const Word<T>& word : words) {
    if (word_for(words, word.value) != word.text) continue;
    list.append(list.empty() ? "" : ", ").append(word.text);
  }
  return list;
}

template <class Indices>
struct ArchWords;

// clang-format off
template <int... Is>
struct ArchWords<std::integer_sequence<int, Is...>> {
  static constexpr Word<Arch> all[] = {
      {name_of(static_cast<Arch>(Is)), static_cast<Arch>(Is)}...,
      {"sm_90", Arch::sm90}, {"sm90a", Arch::sm90}, {"sm90", Arch::sm90}, {"hopper", Arch::sm90}};
};

inline constexpr const auto& arch_words = ArchWords<Indices<arch_count>>::all;

inline constexpr Word<ElementType> element_words[] = {
    {"fp16", ElementType::fp16}, {"f16", ElementType::fp16}, {"float16", ElementType::fp16},
    {"half", ElementType::fp16}, {"bf16", ElementType::bf16}, {"bfloat16", ElementType::bf16},
    {"fp32", ElementType::fp32}, {"f32", ElementType::fp32}, {"float32", ElementType::fp32},
    {"float", ElementType::fp32},
    {"fp8", ElementType::e4m3}, {"e4m3", ElementType::e4m3},
    {"bf8", ElementType::e5m2}, {"e5m2", ElementType::e5m2},
    {"fp8fnuz", ElementType::e4m3_fnuz}, {"e4m3_fnuz", ElementType::e4m3_fnuz},
    {"bf8fnuz", ElementType::e5m2_fnuz}, {"e5m2_fnuz", ElementType::e5m2_fnuz},
    {"fp6", ElementType::e2m3}, {"e2m3", ElementType::e2m3},
    {"bf6", ElementType::e3m2}, {"e3m2", ElementType::e3m2},
    {"fp4", ElementType::e2m1}, {"e2m1", ElementType::e2m1},
    {"e8m0", ElementType::e8m0},
    {"int8", ElementType::int8}, {"i8", ElementType::int8}, {"uint8", ElementType::uint8},
    {"int4", ElementType::int4}, {"i4", ElementType::int4}, {"pk_int4", ElementType::int4},
    {"uint4", ElementType::uint4}, {"int32", ElementType::int32}, {"i32", ElementType::int32},
    {"fp64", ElementType::fp64}, {"f64", ElementType::fp64}, {"float64", ElementType::fp64},
    {"double", ElementType::fp64}};

/// Prefixes of an element's word.
inline constexpr Word<Scales> scales_words[] = {
    {"", Scales::plain}, {"line", Scales::lines}, {"block", Scales::row_blocks},
    {"square", Scales::square_blocks}, {"mx", Scales::mx}, {"one", Scales::one},
    {"nv", Scales::nv}, {"g", Scales::groups}};

/// Suffixes of the word for a group's scales.
inline constexpr Word<Zeros> zeros_words[] = {
    {"zs", Zeros::like_scales}, {"z", Zeros::like_elements}, {"", Zeros::none}};

inline constexpr Word<Layout> layout_words[] = {{"r", Layout::row_major}, {"c", Layout::col_major}};

/// A vector is named after the extent that it spans.
inline constexpr Word<DKind> d_words[] = {
    {"r", DKind::row_major}, {"c", DKind::col_major}, {"m", DKind::per_row},
    {"n", DKind::per_column}, {"s", DKind::scalar}};

inline constexpr Word<Functor> functor_words[] = {
    {"MultiDAdd", Functor::add}, {"Add", Functor::add}, {"MultiDMultiply", Functor::multiply},
    {"Relu", Functor::relu}, {"Gelu", Functor::gelu}, {"FastGelu", Functor::fast_gelu},
    {"Linear", Functor::linear}, {"Silu", Functor::silu}, {"GeluGradient", Functor::gelu_gradient},
    {"SwiGlu", Functor::swiglu}, {"GeGlu", Functor::geglu}};

/// What the groups cut.
inline constexpr Word<Axis> group_words[] = {
    {"none", Axis::none}, {"rows", Axis::m}, {"columns", Axis::n}, {"depth", Axis::k}};

inline constexpr Word<Pipeline> pipeline_words[] = {
    {"compv3", Pipeline::compv3}, {"compv4", Pipeline::compv4}, {"mem", Pipeline::mem},
    {"async", Pipeline::async}, {"comp_async", Pipeline::async}, {"auto", Pipeline::automatic}};

inline constexpr Word<Epilogue> epilogue_words[] = {
    {"cshuffle", Epilogue::cshuffle}, {"direct", Epilogue::direct}, {"default", Epilogue::direct},
    {"auto", Epilogue::automatic}};

inline constexpr Word<Scheduler> scheduler_words[] = {
    {"intrawave", Scheduler::intrawave}, {"interwave", Scheduler::interwave},
    {"auto", Scheduler::automatic}, {"default", Scheduler::automatic}};

inline constexpr Word<bool> truth_words[] = {
    {"True", true}, {"False", false}, {"1", true}, {"0", false}};

inline constexpr Word<Toggle> toggle_words[] = {
    {"True", true}, {"False", false}, {"1", true}, {"0", false}, {"auto", {}}};

inline constexpr Word<Math> math_words[] = {
    {"precise", Math::precise}, {"fast_accumulate", Math::fast_accumulate}, {"tf32", Math::tf32},
    {"split_bf16", Math::split_bf16}, {"flush_subnormals", Math::flush_subnormals}};
// clang-format on

}  // namespace wavetile::detail
