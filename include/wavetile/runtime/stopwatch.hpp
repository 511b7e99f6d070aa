// Times calls on the device. They are captured in a graph, so that the host's cost stays out.
#pragma once

#include <algorithm>
#include <vector>
#include <wavetile/runtime/api.hpp>

namespace wavetile::detail {

/// Has a stream of its own. After an error it does nothing more, and its times are 0.
class Stopwatch {
 public:
  /// Enqueues what comes before each round, and is not timed.
  using Prepare = void (*)(Stream);

  /// `enqueue(i, stream)` puts call i on the stream, and returns a Status.
  template <class Enqueue>
  Stopwatch(int calls, Enqueue enqueue, Prepare prepare = nullptr)
      : calls_(calls), prepare_(prepare) {
    if (!succeeds(WAVETILE_GPU(EventCreate)(&start_)) ||
        !succeeds(WAVETILE_GPU(EventCreate)(&stop_)) ||
        !succeeds(WAVETILE_GPU(StreamCreateWithFlags)(&stream_, WAVETILE_GPU(StreamNonBlocking))) ||
        !succeeds(
            WAVETILE_GPU(StreamBeginCapture)(stream_, WAVETILE_GPU(StreamCaptureModeRelaxed)))) {
      return;
    }
    for (int call = 0; call < calls && status_.ok(); ++call) status_ = enqueue(call, stream_);
    WAVETILE_GPU(Graph_t) graph = nullptr;
    if (succeeds(WAVETILE_GPU(StreamEndCapture)(stream_, &graph))) {
      succeeds(WAVETILE_GPU(GraphInstantiateWithFlags)(&executable_, graph, 0));
    }
    if (graph != nullptr) succeeds(WAVETILE_GPU(GraphDestroy)(graph));
    seconds();  // The first launch uploads the graph.
  }

  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;

  ~Stopwatch() {
    if (executable_ != nullptr) static_cast<void>(WAVETILE_GPU(GraphExecDestroy)(executable_));
    if (stream_ != nullptr) static_cast<void>(WAVETILE_GPU(StreamDestroy)(stream_));
    if (stop_ != nullptr) static_cast<void>(WAVETILE_GPU(EventDestroy)(stop_));
    if (start_ != nullptr) static_cast<void>(WAVETILE_GPU(EventDestroy)(start_));
  }

  [[nodiscard]] const Status& status() const { return status_; }

  /// Runs the calls once, and returns the device's time for each.
  double seconds() {
    if (prepare_ != nullptr && status_.ok()) prepare_(stream_);
    float milliseconds = 0;
    const bool has_run = status_.ok() && succeeds(WAVETILE_GPU(EventRecord)(start_, stream_)) &&
                         succeeds(WAVETILE_GPU(GraphLaunch)(executable_, stream_)) &&
                         succeeds(WAVETILE_GPU(EventRecord)(stop_, stream_)) &&
                         succeeds(WAVETILE_GPU(EventSynchronize)(stop_)) &&
                         succeeds(WAVETILE_GPU(EventElapsedTime)(&milliseconds, start_, stop_));
    return has_run ? milliseconds * 1e-3 / calls_ : 0;
  }

  double median_seconds(int rounds) {
    std::vector<double> times(std::max(rounds, 1));
    for (double& time : times) time = seconds();
    std::ranges::sort(times);
    return status_.ok() ? times[times.size() / 2] : 0;
  }

 private:
  bool succeeds(runtime::Error error) {
    Status outcome = runtime::status_of(error, "timing");
    if (status_.ok()) status_ = std::move(outcome);
    return status_.ok();
  }

  int calls_;
  Prepare prepare_;
  Status status_;
  Stream stream_ = nullptr;
  WAVETILE_GPU(GraphExec_t) executable_ = nullptr;
  WAVETILE_GPU(Event_t) start_ = nullptr;
  WAVETILE_GPU(Event_t) stop_ = nullptr;
};

}  // namespace wavetile::detail
