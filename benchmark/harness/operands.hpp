// The random operands of a case, on the device.
#pragma once

#include <memory>
#include <vector>
#include <wavetile/registry/instance.hpp>

#include "case.hpp"
#include "device.hpp"

namespace wavetile::bench {

using detail::AnyScaled;
using detail::AnyView;
using detail::Arguments;
using detail::ElementType;
using detail::Stopwatch;

/// Normal random values, in as many sets as overflow the cache, so that no timed call finds its
/// inputs there. The elements of the product are near 1, where Gelu bends. A gate is in halves.
class Operands {
 public:
  explicit Operands(const Case& problem);

  [[nodiscard]] const Case& problem() const { return problem_; }
  /// The set on which results are checked.
  [[nodiscard]] const Arguments& first() const { return sets_.front(); }
  /// What one call must read and write.
  [[nodiscard]] double bytes() const { return bytes_; }

  void poison_result() const;

  /// Times `enqueue(set, stream)`, which returns a Status, on each set in turn.
  template <class Enqueue>
  [[nodiscard]] std::unique_ptr<Stopwatch> stopwatch(Enqueue enqueue) const {
    const auto sets = static_cast<int>(sets_.size());
    // Long calls need no company to hide the launch of their graph.
    const int least = problem_.flops() > 0x1p39 ? 1 : 8;
    require(detail::runtime::synchronize_device());
    auto watch = std::make_unique<Stopwatch>(
        detail::round_up(least, sets),
        [&](int call, Stream stream) { return enqueue(sets_[call % sets], stream); }, empty_cache);
    require(watch->status());
    return watch;
  }

 private:
  /// Small sets would all fit, and loads with hints can leave parts of large ones behind.
  static void empty_cache(Stream stream);

  Case problem_;
  DeviceBuffer<Index> group_ends_;
  double bytes_ = 0;
  std::vector<Arguments> sets_;
  std::vector<DeviceBuffer<char>> memory_;
};

/// The arguments of a case, with null pointers.
Arguments layout_of(const Case& problem);

/// Where its groups end. Their sizes are uneven, as a router leaves them.
std::vector<Index> group_ends_of(const Case& problem);

/// One instance, with a split of K and its own workspace.
class Runner {
 public:
  Runner(const Instance& instance, const Operands& operands, int split_k);

  [[nodiscard]] const KernelInfo& info() const { return info_; }

  [[nodiscard]] Status operator()(const Arguments& set, Stream stream) const {
    Options options = options_;
    options.stream = stream;
    return instance_.run({set, options});
  }

 private:
  const Instance& instance_;
  KernelInfo info_;
  DeviceBuffer<char> workspace_;
  Options options_;
};

/// As in "128x256x64 split 2".
std::string text_of(const KernelInfo& kernel);

}  // namespace wavetile::bench
