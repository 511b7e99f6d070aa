// Launches the passes that come before the Hopper kernel.
#pragma once

#include <new>
#include <wavetile/convert/executors.hpp>

namespace wavetile::detail::sm90 {

/// Runs `body` for `count` indices of each matrix of a batch.
template <class Body>
struct Pass {
  Body body;
  Index count;
  Index batches;

  // Each index writes 8 bytes or more, so one grid covers all of a device's memory.
  [[nodiscard]] WAVETILE_HOST_DEVICE unsigned blocks() const {
    return static_cast<unsigned>(ceil_div<std::uint64_t>(count, convert::threads_per_workgroup));
  }
};

template <class Body>
__global__ __launch_bounds__(convert::threads_per_workgroup) void prepass_kernel(
    const __grid_constant__ Array<Pass<Body>, 2> passes) {
  runtime::let_next_kernel_start();
  const bool is_first = blockIdx.x < passes[0].blocks();
  const Pass<Body>& pass = passes[is_first ? 0 : 1];
  const unsigned block = blockIdx.x - (is_first ? 0 : passes[0].blocks());
  const Index index = Index{block} * convert::threads_per_workgroup + threadIdx.x;
  runtime::wait_for_earlier_kernels();
  if (index >= pass.count) return;
  for (Index batch = blockIdx.y; batch < pass.batches; batch += gridDim.y) {
    pass.body.of_batch(batch)(DeviceMemory{}, index);
  }
}

/// An executor that holds each pass back until it sees the next, since two of a kind, for A and B,
/// can share a launch. It launches nothing more after an error.
class Prepasses {
 public:
  explicit Prepasses(Stream stream) : stream_(stream) {}

  Index batches = 1;

  template <class Body>
  void for_each(Index count, const Body& body) {
    static_assert(sizeof(Pass<Body>) <= sizeof(held_) && alignof(Body) <= alignof(Index));
    if (count == 0) return;
    const Pass<Body> pass{body, count, batches};
    if (launch_held_ == &Prepasses::launch_alone<Body>) {
      launch<Body>({held<Body>(), pass});
      return;
    }
    static_cast<void>(finish());
    new (held_) Pass<Body>(pass);
    launch_held_ = &Prepasses::launch_alone<Body>;
  }

  [[nodiscard]] runtime::Error finish() {
    if (launch_held_ != nullptr) launch_held_(*this);
    return error_;
  }

 private:
  template <class Body>
  [[nodiscard]] const Pass<Body>& held() const {
    return *std::launder(reinterpret_cast<const Pass<Body>*>(held_));
  }

  template <class Body>
  static void launch_alone(Prepasses& self) {
    self.launch<Body>({self.held<Body>(), {self.held<Body>().body, 0, 0}});
  }

  template <class Body>
  void launch(const Array<Pass<Body>, 2>& passes) {
    launch_held_ = nullptr;
    if (error_ != runtime::Error{}) return;
    const auto height = min<Index>(max(passes[0].batches, passes[1].batches), max_grid_height);
    const dim3 grid(passes[0].blocks() + passes[1].blocks(), static_cast<unsigned>(height));
    error_ = runtime::launch_early(&prepass_kernel<Body>, grid, convert::threads_per_workgroup,
                                   stream_, passes);
  }

  Stream stream_;
  runtime::Error error_{};
  alignas(Index) unsigned char held_[320]{};
  void (*launch_held_)(Prepasses&) = nullptr;
};

/// An executor that runs nothing.
struct DryRun {
  Index batches = 1;

  template <class Body>
  void for_each(Index /*count*/, const Body& /*body*/) const {}
};

}  // namespace wavetile::detail::sm90
