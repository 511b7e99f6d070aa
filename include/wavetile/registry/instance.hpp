// A compiled kernel behind a name and one function pointer.
#pragma once

#include <string>
#include <wavetile/dispatch/workspace_lease.hpp>
#include <wavetile/registry/call.hpp>
#include <wavetile/registry/names.hpp>
#include <wavetile/runtime/stopwatch.hpp>

namespace wavetile {

/// Fields are only ever added at the end.
struct Timing {
  Status status{};
  double microseconds = 0;
};

namespace detail {

enum class Purpose : std::uint8_t {
  describe,  ///< Pointers may be null.
  check,
  run,
};

struct Answer {
  KernelInfo info{};
  /// The cost model's, which serves only to rank kernels.
  float time = 0;
};

/// `answer` is filled unless the purpose is to run.
using Serve = Status (*)(const Arguments& arguments, const Options& options, Purpose purpose,
                         Answer* answer);

struct InstanceAccess;

}  // namespace detail

/// Serves the calls that have its types, layouts, fusion and math, and their transposed products.
/// With `Options::split_k` at 0, the library decides how to split K.
class Instance {
 public:
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Whether this stands for `gemm` with no policy.
  [[nodiscard]] bool is_default() const { return spec_.is_default; }
  [[nodiscard]] const Policy& policy() const { return spec_.policy; }

  /// What `run` would refuse the call with. It launches nothing.
  [[nodiscard]] Status supports(const GemmCall& call) const {
    return ask(call, detail::Purpose::check).info.status;
  }

  /// As the function of this name: the pointers may be null.
  [[nodiscard]] KernelInfo kernel_info(const GemmCall& call) const { return describe(call).info; }

  [[nodiscard]] Status run(const GemmCall& call) const {
    return serve(call, detail::Purpose::run, nullptr);
  }

  /// Waits for the call's stream, runs the call many times on the same operands, and gives the
  /// device's median time for one. The simulator has no clock, and refuses.
  [[nodiscard]] Timing profile(GemmCall call, int rounds = 15) const {
    constexpr int calls_in_a_round = 8;
    const KernelInfo info = ask(call, detail::Purpose::check).info;
    if (!info.status.ok()) return {info.status};
    // Allocating stays out of the time.
    detail::WorkspaceLease lease(call.options.stream);
    Status status = lease.acquire(info.workspace_bytes, call.options.workspace);
    if (status.ok()) status = synchronize(call.options.stream);
    if (!status.ok()) return {status};
    call.options.workspace = {lease.pointer(), info.workspace_bytes};
    detail::Stopwatch stopwatch(calls_in_a_round, [&](int /*index*/, Stream stream) {
      call.options.stream = stream;
      return run(call);
    });
    const double seconds = stopwatch.median_seconds(rounds);
    return {stopwatch.status(), seconds * 1e6};
  }

 private:
  friend class Registry;
  friend struct detail::InstanceAccess;

  Instance(const detail::InstanceSpec& spec, detail::Serve function)
      : spec_(spec), name_(detail::name_of(spec)), serve_(function) {}

  [[nodiscard]] detail::Answer describe(const GemmCall& call) const {
    return ask(call, detail::Purpose::describe);
  }

  [[nodiscard]] detail::Answer ask(const GemmCall& call, detail::Purpose purpose) const {
    detail::Answer answer;
    Status status = serve(call, purpose, &answer);
    if (status.ok() && purpose == detail::Purpose::check) {
      status = detail::check_workspace(answer.info.workspace_bytes, call.options.workspace);
    }
    answer.info.status = std::move(status);
    return answer;
  }

  Status serve(const GemmCall& call, detail::Purpose purpose, detail::Answer* answer) const {
    const detail::Signature wanted = call.signature();
    const detail::Arguments& given = call.arguments_;
    if (wanted.is_gated() &&
        (given.b_gating.up.values.layout != given.b.values.layout ||
         (wanted.ds.count > 0 && given.d_gating.up.layout != given.ds[0].layout))) {
      return detail::failure(StatusCode::unsupported_problem,
                             "gated: gate and up must have the same layout");
    }
    if (wanted == spec_.signature) return serve_(call.arguments_, call.options, purpose, answer);
    if (transposed(wanted) != spec_.signature) {
      return detail::failure(StatusCode::unsupported_problem, "the call is ", text_of(wanted),
                             ", but the instance is ", text_of(spec_.signature));
    }
    Status status = serve_(transposed(call.arguments_), call.options, purpose, answer);
    if (answer != nullptr) answer->info.policy = detail::transposed(answer->info.policy);
    if (status.ok()) return status;
    return detail::failure(status.code(), status.message(),
                           " (of the transposed product, in which m and n, and A and B, swap)");
  }

  detail::InstanceSpec spec_;
  std::string name_;
  detail::Serve serve_;
};

namespace detail {

/// For the library's own tools.
struct InstanceAccess {
  static Instance make(const InstanceSpec& spec, Serve serve) { return {spec, serve}; }
  static const InstanceSpec& spec(const Instance& instance) { return instance.spec_; }

  static float modelled_time(const Instance& instance, const GemmCall& call) {
    return instance.describe(call).time;
  }
};

}  // namespace detail
}  // namespace wavetile
