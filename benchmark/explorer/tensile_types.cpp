#include "tensile_types.hpp"

namespace wavetile::bench {
namespace {

using detail::concat;
using detail::ElementType;
using detail::in_quotes;

/// Some of Tensile's types stand for one of A and another of B.
using Pair = std::pair<ElementType, ElementType>;

class TypeReader {
 public:
  TypeReader(const YamlNode& map, std::string_view arch, bool is_hipblaslt)
      : map_(map), arch_(arch), is_hipblaslt_(is_hipblaslt) {
    for (const char* key : {"Activation", "DataTypeE", "GroupedGemm", "MacDataTypeA", "MXBlockA",
                            "SupportUserArgs", "UseBias", "UseScaleAB"}) {
      is_hipblaslt_ |= map.find(key) != nullptr;
    }
  }

  /// Returns what Wavetile lacks, or nothing.
  std::string read(detail::Types& types) const {
    for (const auto& [key, type] : {std::pair{"DataTypeA", &types.a.element},
                                    {"DataTypeB", &types.b.element},
                                    {"DestDataType", &types.e}}) {
      const char* const name = map_.find(key) != nullptr ? key : "DataType";
      const std::string_view text = map_.at(name).text(name);
      const std::optional<Pair> pair = pair_for(text);
      if (!pair) return concat(name, " ", in_quotes(text), " is not implemented");
      *type = type == &types.b.element ? pair->second : pair->first;
    }
    if (!read_scales("A", types.a) || !read_scales("B", types.b))
      return "block scales other than MX's, one e8m0 for each 32, are not implemented";
    return "";
  }

 private:
  /// The letters that stand for a number, or else the text.
  [[nodiscard]] std::string_view letters_for(std::string_view text) const {
    constexpr std::array shared{"s", "d", "c", "z", "h", "4xi8", "i", "b", "i8"};
    constexpr std::array of_rocblas{"x", "f8", "b8", "f8b8", "b8f8"};
    constexpr std::array of_hipblaslt{"i64", "x",    "f8n",  "b8n", "f8b8n", "b8f8n", "f8",
                                      "b8",  "f8b8", "b8f8", "f6",  "b6",    "f4",    "e8"};
    Index code = 0;
    if (!detail::read_integer(text, code) || code < 0) return text;
    if (code < std::ssize(shared)) return shared[code];
    code -= std::ssize(shared);
    if (!is_hipblaslt_ && code < std::ssize(of_rocblas)) return of_rocblas[code];
    return code < std::ssize(of_hipblaslt) ? of_hipblaslt[code] : text;
  }

  [[nodiscard]] std::optional<Pair> pair_for(std::string_view text) const {
    using enum ElementType;
    // clang-format off
    static constexpr detail::Word<Pair> words[] = {
        {"i", {int32, int32}}, {"b", {bf16, bf16}}, {"x", {fp32, fp32}}, {"b6", {e3m2, e3m2}},
        {"float8", {e4m3, e4m3}}, {"b8", {e5m2, e5m2}}, {"bfloat8", {e5m2, e5m2}},
        {"f8b8", {e4m3, e5m2}}, {"float8bfloat8", {e4m3, e5m2}},
        {"b8f8", {e5m2, e4m3}}, {"bfloat8float8", {e5m2, e4m3}},
        {"f8n", {e4m3_fnuz, e4m3_fnuz}}, {"float8_fnuz", {e4m3_fnuz, e4m3_fnuz}},
        {"b8n", {e5m2_fnuz, e5m2_fnuz}}, {"bfloat8_fnuz", {e5m2_fnuz, e5m2_fnuz}},
        {"f8b8n", {e4m3_fnuz, e5m2_fnuz}}, {"b8f8n", {e5m2_fnuz, e4m3_fnuz}},
        {"float6", {e2m3, e2m3}}, {"bfloat6", {e3m2, e3m2}}, {"float4", {e2m1, e2m1}}};
    // clang-format on
    const std::string_view letters = letters_for(text);
    Pair pair{};
    if (!read_word(words, letters, pair)) {
      const std::optional<detail::InputType> input = input_type_named(letters);
      if (!input) return {};
      pair = {input->element, input->element};
    }
    // From before there were two kinds of FP8, and gfx94x has only this one.
    if (arch_.starts_with("gfx94")) return Pair{as_fnuz(pair.first), as_fnuz(pair.second)};
    return pair;
  }

  bool read_scales(const char* operand, detail::InputType& input) const {
    const YamlNode* const kind = map_.find("UseScaleAB");
    if (kind != nullptr && detail::is_same_word(kind->text("UseScaleAB"), "Vector"))
      input.scales = detail::Scales::lines;
    const std::string key = concat("MXBlock", operand);
    const Index block = map_.find(key) == nullptr ? 0 : map_.at(key).integer(key, 0, 65536);
    if (block == 0) return true;
    input.scales = detail::Scales::mx;
    const YamlNode* const scale = map_.find(concat("DataTypeMXS", operand));
    const std::string_view letters = scale == nullptr ? "e8" : letters_for(scale->text("a type"));
    return block == 32 && detail::is_same_word(letters.substr(0, 2), "e8");
  }

  const YamlNode& map_;
  std::string_view arch_;
  bool is_hipblaslt_;
};

}  // namespace

ProblemType read_problem_type(const YamlNode& map, std::string_view arch, bool is_hipblaslt) {
  if (!map.is_map()) map.refuse("the problem type must be a map");
  if (const YamlNode* operation = map.find("OperationType");
      operation != nullptr && !detail::is_same_word(operation->text("OperationType"), "GEMM")) {
    return {{}, concat("OperationType ", in_quotes(operation->scalar()), " is not implemented")};
  }
  if (map.is_set("Sparse")) return {{}, "sparse operands are not implemented"};
  Signature signature;
  // Tensile's own defaults.
  signature.layouts = blas_layouts(map.is_set("TransposeA"), map.is_set("TransposeB", true));
  const std::string lack = TypeReader(map, arch, is_hipblaslt).read(signature.types);
  if (!lack.empty()) return {{}, lack};
  const std::string widened = widen_output(signature.types);
  if (const detail::Fault fault = fault_in(signature.types)) return {{}, fault};
  if (const YamlNode* const mode = map.find("F32XdlMathOp");
      mode != nullptr && signature.types.a.element == ElementType::fp32) {
    const std::string word = detail::lowercase(std::string(mode->text("F32XdlMathOp")));
    if (word == "9" || word == "10" || word.starts_with('x')) signature.math = Math::tf32;
  }
  return {signature, "", widened};
}

}  // namespace wavetile::bench
