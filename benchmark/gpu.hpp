// Streams, graphs and events, for HIP and CUDA alike.
#pragma once

#include <stdexcept>
#include <string>
#include <wavetile/wavetile.hpp>

// The two runtimes differ only in the prefix of these names.
#if WAVETILE_CUDA
#define GPU(name) cuda##name
#else
#define GPU(name) hip##name
#endif

namespace wavetile::bench {

inline void require(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

inline void require(GPU(Error_t) error) { require(detail::runtime::status_of(error, "benchmark")); }

inline std::string device_name() {
#if WAVETILE_CUDA
  cudaDeviceProp properties{};
#else
  hipDeviceProp_t properties{};
#endif
  require(GPU(GetDeviceProperties)(&properties, 0));
  return properties.name;
}

/// The one stream on which everything runs. Graphs cannot be captured from the default stream.
inline Stream stream() {
  static const Stream instance = [] {
    Stream created = nullptr;
    require(GPU(StreamCreate)(&created));
    return created;
  }();
  return instance;
}

/// Several calls, captured in a graph so that the host's launch cost stays out of their time.
class Graph {
 public:
  /// `enqueue(i)` puts call i on `stream()`.
  template <class Enqueue>
  Graph(int calls, Enqueue enqueue) : calls_(calls) {
    GPU(Graph_t) graph = nullptr;
    require(GPU(StreamBeginCapture)(stream(), GPU(StreamCaptureModeRelaxed)));
    for (int call = 0; call < calls; ++call) enqueue(call);
    require(GPU(StreamEndCapture)(stream(), &graph));
    require(GPU(GraphInstantiateWithFlags)(&executable_, graph, 0));
    require(GPU(GraphDestroy)(graph));
    require(GPU(EventCreate)(&start_));
    require(GPU(EventCreate)(&stop_));
    require(GPU(GraphLaunch)(executable_, stream()));  // The first launch uploads the graph.
  }

  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  ~Graph() {
    static_cast<void>(GPU(EventDestroy)(start_));
    static_cast<void>(GPU(EventDestroy)(stop_));
    static_cast<void>(GPU(GraphExecDestroy)(executable_));
  }

  /// Runs the calls once, and returns the device's seconds for each.
  [[nodiscard]] double seconds_per_call() const {
    require(GPU(EventRecord)(start_, stream()));
    require(GPU(GraphLaunch)(executable_, stream()));
    require(GPU(EventRecord)(stop_, stream()));
    require(GPU(EventSynchronize)(stop_));
    float milliseconds = 0;
    require(GPU(EventElapsedTime)(&milliseconds, start_, stop_));
    return milliseconds * 1e-3 / calls_;
  }

 private:
  int calls_;
  GPU(GraphExec_t) executable_ = nullptr;
  GPU(Event_t) start_ = nullptr;
  GPU(Event_t) stop_ = nullptr;
};

}  // namespace wavetile::bench
