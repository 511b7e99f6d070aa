#include "faulty.hpp"

#include <wavetile/instance.hpp>

namespace faulty {
namespace {

namespace wt = wavetile;
using wt::detail::Purpose;

constexpr char name[] = "gemm_fp16_rcr_auto_auto_auto_True_True_True_auto_64x64x32_0x0x0_0x0x0";

template <bool Writes>
wt::Status serve(const wt::detail::Arguments& arguments, const wt::Options& options,
                 Purpose purpose, wt::detail::Answer* answer) {
  if (purpose == Purpose::run && !Writes) return {};
  wt::Status status =
      wt::detail::serve<wt::detail::Spelled<name>>(arguments, options, purpose, answer);
  if (purpose != Purpose::run) {
    answer->time = 0;
    return status;
  }
  const wt::detail::AnyView& e = arguments.e;
  auto* const last = static_cast<wt::fp16*>(const_cast<void*>(e.data)) + e.rows * e.columns - 1;
  wt::fp16 value{};
  static_cast<void>(wt::detail::runtime::copy_to_host(&value, last, sizeof value));
  value = wt::fp16(1.01F * value);
  return wt::detail::runtime::status_of(
      wt::detail::runtime::copy_to_device(last, &value, sizeof value), "spoiling");
}

wt::Instance copy_with(wt::Pipeline pipeline, wt::detail::Serve function) {
  wt::detail::InstanceSpec spec = wt::detail::read_name(name).spec;
  spec.policy.pipeline = pipeline;
  return wt::detail::InstanceAccess::make(spec, function);
}

}  // namespace

wt::Registry registry() {
  return {wt::instance<name>(), copy_with(wt::Pipeline::compv3, serve<true>),
          copy_with(wt::Pipeline::mem, serve<false>)};
}

}  // namespace faulty
