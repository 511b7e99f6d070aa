// Kernels know batches of one level. One of two is cut into such slices, one for each member of its
// shorter level. A second stride in the kernels would cost every program registers or a build.
#pragma once

#include <cstdint>
#include <wavetile/problem/check_view.hpp>
#include <wavetile/problem/map_views.hpp>

namespace wavetile::detail {

class Slices {
 public:
  Slices() = default;

  /// They follow the first view that has two levels. With none, the whole call is one slice.
  template <class... Arguments>
  WAVETILE_COMPACT static Slices of_call(const Arguments&... arguments) {
    Slices slices;
    const auto look_at = [&](const auto& view, Index /*m*/, Index /*n*/) {
      if (!slices.are_several() && view.batch.inner > 0 && view.batch.count > 0)
        slices = {view.batch.inner, view.batch.count / view.batch.inner};
      return view;
    };
    (map_views(arguments, 0, 0, look_at), ...);
    return slices;
  }

  [[nodiscard]] bool are_several() const { return inner_ > 0; }
  [[nodiscard]] Index count() const { return are_several() ? min(inner_, outer_) : 1; }

  template <class Argument>
  [[nodiscard]] WAVETILE_COMPACT Argument slice(const Argument& argument, Index number) const {
    if (!are_several()) return argument;
    return map_views(argument, 0, 0, [&]<class View>(View view, Index /*m*/, Index /*n*/) {
      const void* const first =
          cut(view.data, element_type_of<typename View::Element>, view.batch, number);
      view.data = static_cast<decltype(view.data)>(const_cast<void*>(first));
      return view;
    });
  }

  /// What the checks of each slice cannot see.
  [[nodiscard]] WAVETILE_COMPACT Status check(ListOf<NamedView> all, bool has_pointers) const {
    for (const auto& [name, view, is_output] : all) {
      if (Status status = check_levels(name, view); !status.ok()) return status;
    }
    if (!has_pointers) return {};
    for (const NamedView& output : all) {
      for (const NamedView& other : all) {
        if (!output.is_output || !meet_across_slices(output.view, other.view)) continue;
        return failure(StatusCode::overlap, output.name,
                       ": one of its matrices shares elements with another of ", other.name);
      }
    }
    return {};
  }

 private:
  Slices(Index inner, Index outer) : inner_(inner), outer_(outer) {}

  /// Returns where the slice begins, and leaves its own batch in `batch`.
  WAVETILE_COMPACT const void* cut(const void* data, ElementType type, Batch& batch,
                                   Index number) const {
    if (batch.count == 1) return data;
    const Index outer_stride = batch.inner > 0 ? batch.outer_stride : inner_ * batch.stride;
    const Index step = outer_ <= inner_ ? outer_stride : batch.stride;
    batch = outer_ <= inner_ ? Batch{inner_, batch.stride} : Batch{outer_, outer_stride};
    return data == nullptr ? data : static_cast<const char*>(data) + bytes_in(number * step, type);
  }

  [[nodiscard]] WAVETILE_COMPACT Status check_levels(const Name& name, AnyView view) const {
    const Batch batch = view.batch;
    if (batch.count == 1 || batch.inner == too_many_levels) return check_batch(name, view);
    if (batch.count != inner_ * outer_ || (batch.inner != 0 && batch.inner != inner_)) {
      return failure(StatusCode::invalid_batch, name, ": its batch must be ", outer_, " times ",
                     inner_,
                     ", like the other with two levels. A stride of 0 shares along a level");
    }
    view.batch = {batch.inner > 0 ? inner_ : batch.count, batch.stride};
    if (Status status = check_batch(name, view); !status.ok()) return status;
    view.batch = {outer_, batch.outer_stride};
    return check_batch(name, view);
  }

  [[nodiscard]] WAVETILE_COMPACT bool meet_across_slices(const AnyView& x, const AnyView& y) const {
    const auto part = [&](AnyView view, Index number) {
      view.data = cut(view.data, view.type, view.batch, number);
      return view;
    };
    // A view that is wrong in itself gets its own error later.
    const auto is_sound = [&](const AnyView& view) {
      return view.data != nullptr && check_extents("", view).ok() &&
             check_memory("", part(view, 0)).ok();
    };
    if (!is_sound(x) || !is_sound(y)) return false;
    for (Index i = 0; i < count() * count(); ++i) {
      const Index own = i / count();
      const Index other = i % count();
      if (own != other && share_memory(part(x, own), part(y, other))) return true;
    }
    return false;
  }

  Index inner_ = 0;
  Index outer_ = 0;
};

}  // namespace wavetile::detail
