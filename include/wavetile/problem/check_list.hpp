// The problems of a list run in no order, so none may write what another reads or writes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>
#include <wavetile/problem/map_views.hpp>
#include <wavetile/problem/overlap.hpp>

namespace wavetile::detail {

inline Status of_problem(std::size_t number, const Status& status) {
  return status.ok() ? status : failure(status.code(), "problem ", number, ": ", status.message());
}

/// A template only so that programs with no list do not compile its sort.
template <class Problem>
class ListedViews {
 public:
  /// They have passed their own checks.
  void add(std::size_t problem, ListOf<NamedView> views) {
    for (const NamedView& each : views) {
      if (each.view.data == nullptr || each.view.is_empty()) continue;
      const ByteBatch bytes(each.view);
      all_.push_back({each, problem, bytes.first.start, bytes.end()});
    }
  }

  [[nodiscard]] Status check() {
    std::ranges::sort(all_, {}, &Placed::start);
    for (auto first = all_.begin(); first != all_.end(); ++first) {
      for (auto later = first + 1; later != all_.end() && later->start < first->end; ++later) {
        const Placed& output = first->is_output ? *first : *later;
        const Placed& other = first->is_output ? *later : *first;
        if (!output.is_output || output.problem == other.problem ||
            !share_memory(output.view, other.view))
          continue;
        return of_problem(output.problem,
                          failure(StatusCode::overlap, output.name, ": shares elements with ",
                                  other.name, " of problem ", other.problem));
      }
    }
    return {};
  }

 private:
  struct Placed : NamedView {
    std::size_t problem;
    Index start;
    Index end;
  };

  std::vector<Placed> all_;
};

}  // namespace wavetile::detail
