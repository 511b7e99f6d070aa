#include "instance.hpp"

#include <map>
#include <stdexcept>

namespace wavetile::test {
namespace {

using detail::concat;

std::map<std::string, Instance>& registry() {
  static std::map<std::string, Instance> by_name;
  return by_name;
}

const char* letter_of(Layout layout) { return layout == Layout::row_major ? "r" : "c"; }

std::string text_of(const char* label, const Shape& shape) {
  return shape == Shape{} ? "" : concat(label, shape.m, "x", shape.n, "x", shape.k);
}

std::string text_of(const detail::OperandTraits& operand, Factors factors) {
  constexpr std::array scalings{"", "mx", "rows", "squares"};
  constexpr std::array scaled{"", "scaled", "lines"};
  return concat(scaled.at(static_cast<int>(factors)),
                scalings.at(static_cast<int>(operand.scaling)), name_of(operand.type));
}

std::string text_of(const Policy& policy) {
  constexpr std::array pipelines{"", "_compv4", "_async", "_compv3", "_mem"};
  return concat(text_of("_t", policy.tile), text_of("_w", policy.warps),
                text_of("_wt", policy.warp_tile), pipelines.at(static_cast<int>(policy.pipeline)),
                policy.scheduler == Scheduler::interwave ? "_interwave" : "",
                policy.epilogue == Epilogue::direct ? "_direct" : "",
                policy.pad == Padding{} ? "" : "_unpadded", policy.persistent ? "_persistent" : "");
}

}  // namespace

void add_instance(Instance instance) {
  constexpr std::array modes{"", "_fast", "_tf32", "_split", "_flush"};
  const std::string a = text_of(instance.a, instance.a_factors);
  const std::string b = text_of(instance.b, instance.b_factors);
  instance.name = concat(a, a == b ? "" : "_by_" + b, "_", name_of(instance.output), "_",
                         letter_of(instance.a_layout), letter_of(instance.b_layout),
                         letter_of(instance.e_layout), "_", instance.functor, instance.ds.size(),
                         instance.policy ? text_of(*instance.policy) : "_default",
                         modes.at(static_cast<int>(instance.math)));
  if (!registry().emplace(instance.name, instance).second) {
    throw std::logic_error("two test kernels are named " + instance.name);
  }
}

std::vector<const Instance*> instances(bool (*is_wanted)(const Instance&)) {
  std::vector<const Instance*> all;
  for (const auto& [name, instance] : registry()) {
    if (is_wanted(instance)) all.push_back(&instance);
  }
  return all;
}

}  // namespace wavetile::test
