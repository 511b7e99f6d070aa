// A layer of experts, as four launches: sort the slots, multiply their tokens by up, multiply the
// hidden values by down, and add up each token's rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <wavetile/dispatch/dispatch.hpp>
#include <wavetile/experts/check.hpp>
#include <wavetile/experts/combine.hpp>
#include <wavetile/experts/hidden.hpp>
#include <wavetile/experts/sort.hpp>

#if WAVETILE_CUDA
#include <wavetile/sm90/target/lanes.hpp>
#else
#include <wavetile/gfx9/target/lanes.hpp>
#endif

namespace wavetile {

/// What `plus` returns.
template <class Y, class D>
struct PlusView {
  Y y;
  D addend;
};

namespace detail {

template <class Lanes>
Status launch_sort(const experts::AnyIds& ids, Index count, std::int32_t* sizes,
                   std::int32_t* order, std::int32_t* places, Stream stream) {
  const auto narrow = [](Index number) { return static_cast<std::uint32_t>(number); };
  return experts::launch_sort<Lanes>({ids.data, ids.bytes_each, ids.ld, narrow(ids.top_k),
                                      narrow(ids.slots()), narrow(count), sizes, order, places},
                                     stream);
}

/// Lets code treat a plain y as one to which nothing is added.
template <class Y>
constexpr PlusView<Y, Y> as_plus(const Y& y) {
  return {y, y};
}

template <class Y, class D>
constexpr PlusView<Y, D> as_plus(const PlusView<Y, D>& y) {
  return y;
}

template <class X, class Ids, class Weights, class Up, class Down, class Y>
experts::AnyLayer any_layer(const X& x, const Ids& ids, const Weights& weights, const Up& up,
                            const Down& down, const Y& y) {
  const auto parts = as_plus(y);
  AnyView addend = any_view(parts.addend);
  addend.is_in_memory = !std::is_same_v<decltype(parts.y), Y>;
  return {any_scaled(x, Depth::columns),
          experts::any_ids(ids),
          any_view(weights),
          any_argument(as_stored(up), 0, 0, Depth::rows),
          any_scaled(as_stored(down), Depth::rows),
          any_view(parts.y),
          addend};
}

template <class D>
constexpr bool is_d_of_experts() {
  using Values = ValuesOf<Unwrapped<D>>;
  if constexpr (is_broadcast_view<Values>) return Values::broadcast != Broadcast::per_row;
  return false;
}

template <class X, class Ids, class Weights, class Down, class Y, class Scales, class... Ds>
constexpr bool require_layer() {
  using Parts = decltype(as_plus(std::declval<Y>()));
  using Result = decltype(Parts::y);
  using Addend = decltype(Parts::addend);
  constexpr bool are_matrices =
      AnyMatrix<ValuesOf<X>> && AnyMatrix<ValuesOf<Down>> && AnyMatrix<Result> && AnyMatrix<Addend>;
  constexpr bool has_weights =
      std::is_convertible_v<Weights, MatrixView<const float, Layout::row_major>>;
  constexpr bool ds_suit = (true && ... && is_d_of_experts<Ds>());
  constexpr bool scales_suit =
      !experts::is_calibrated<Scales> ||
      std::is_convertible_v<Scales, BroadcastView<const float, Broadcast::scalar>>;
  static_assert(are_matrices,
                "wavetile: moe's x and down are matrices that may have scales, and its y and what "
                "plus adds are matrices that have none");
  static_assert(has_weights, "wavetile: moe's weights must be a row_major view of floats");
  static_assert(ds_suit, "wavetile: moe's Ds must be per_column or scalar");
  static_assert(scales_suit,
                "wavetile: moe's last argument is a ScaleRule, or a scalar view of float scales");
  if constexpr (experts::require_ids<Ids>() && are_matrices) {
    constexpr bool y_suits =
        is_plain_float(type_in<Result>) && is_plain_float(type_in<Addend>) && is_writable<Result>;
    static_assert(y_suits, "wavetile: moe's y must be writable float, fp16, bf16 or FP8");
    constexpr bool x_suits = !has_groups(scaling_in<X>) || type_in<X> == ElementType::int8;
    static_assert(x_suits, "wavetile: moe's x can be group_scaled only if it is int8");
    return has_weights && ds_suit && scales_suit && y_suits && x_suits;
  }
  return false;
}

template <Math M, class X, class Up, class Down, class Y, class First, class Second, class Scales>
class Layer {
  using Parts = decltype(as_plus(std::declval<Y>()));
  using Result = typename decltype(Parts::y)::Element;
  using Addend = typename decltype(Parts::addend)::Element;
  /// Of a slot's results, before their weight.
  using Row = std::conditional_t<is_wide(element_type_of<Result>), Result, float>;

 public:
  /// The layer has passed `check_geometry`. Without a workspace, it can only be measured.
  Layer(const experts::AnyLayer& layer, const X& x, const Up& up, const Down& down,
        const First& first, const Second& second, const Scales& scales, void* workspace)
      : layer_(layer),
        x_(x),
        up_(up),
        down_(down),
        first_(first),
        second_(second),
        scales_(scales),
        carver_(workspace),
        sizes_(take_integers(layer.experts())),
        order_(take_integers(layer.ids.slots())),
        places_(take_integers(layer.ids.slots())),
        hidden_(
            experts::take_hidden<X, Scales>(carver_, layer.ids.slots(), columns_of(as_stored(up)))),
        rows_(experts::take_matrix<Row>(carver_, layer.ids.slots(), columns_of(as_stored(down)))) {}

  /// Sets `bytes` to all of the workspace that it needs.
  Status measure(const Options& options, std::size_t& bytes) const {
    KernelInfo first;
    KernelInfo second;
    Status status = multiply_up(Describe{options, first});
    if (status.ok()) status = multiply_down(Describe{options, second});
    bytes = carver_.bytes() + max(first.workspace_bytes, second.workspace_bytes);
    return status;
  }

  /// The workspace of the options is the one that it was given.
  [[nodiscard]] Status launch(Options options) const {
    const auto [pointer, bytes] = options.workspace;
    options.workspace = {static_cast<char*>(pointer) + carver_.bytes(), bytes - carver_.bytes()};
    const Launch products{.options = options, .trusts_index = true};
    Status status = launch_sort<backend::Lanes>(layer_.ids, layer_.experts(), sizes_, order_,
                                                places_, options.stream);
    if (status.ok()) status = multiply_up(products);
    if (status.ok()) status = multiply_down(products);
    return status.ok() ? combine(options.stream) : status;
  }

 private:
  std::int32_t* take_integers(Index count) {
    return static_cast<std::int32_t*>(carver_.take(count * bytes_of<std::int32_t>));
  }

  template <class Action, class A, class B, class E, class Fused>
  Status multiply(const Action& action, const A& a, const B& b, const E& e,
                  const Fused& fusion) const {
    std::conditional_t<is_gathered_view<A>, Groups<Axis::m>, SettledGroups> groups{};
    groups.sizes = row_groups(sizes_, layer_.experts()).sizes;
    // The first product launches nothing if it has no columns.
    groups.sizes.are_settled = columns_of(as_stored(up_)) > 0;
    return dispatch(action, built_in<M>(groups, e, fusion), a, b);
  }

  template <class Action>
  Status multiply_up(const Action& action) const {
    const auto tokens = gathered(x_, order_, layer_.ids.slots(), max<Index>(layer_.ids.top_k, 1));
    if constexpr (experts::is_calibrated<Scales>) {
      const experts::Calibrated<decltype(first_.op), is_gated_view<AsStored<Up>> ? 2 : 1> op{
          first_.op};
      return multiply(action, tokens, up_, hidden_, unpack(first_.ds, [&](const auto&... ds) {
                        return fuse(op, scales_, ds...);
                      }));
    } else if constexpr (is_scaled_view<decltype(hidden_)>) {
      return multiply(action, tokens, up_, output(hidden_, {.rule = scales_}), first_);
    } else {
      return multiply(action, tokens, up_, hidden_, first_);
    }
  }

  template <class Action>
  Status multiply_down(const Action& action) const {
    if constexpr (experts::is_calibrated<Scales>) {
      return multiply(action, scaled(hidden_, scales_), down_, rows_, second_);
    } else {
      return multiply(action, hidden_, down_, rows_, second_);
    }
  }

  Status combine(Stream stream) const {
    AnyView addend = layer_.addend;
    if (!addend.is_in_memory) addend.data = nullptr;
    const experts::Combining<Row, Result, Addend> combining{
        convert::Strided<const Row>::of(any_view(rows_)),
        places_,
        sizes_,
        convert::Strided<const float>::of(layer_.weights),
        convert::Strided<const Addend>::of(addend),
        convert::Strided<Result>::of(layer_.y)};
    return experts::launch_combine(combining, stream);
  }

  const experts::AnyLayer& layer_;
  const X& x_;
  const Up& up_;
  const Down& down_;
  const First& first_;
  const Second& second_;
  const Scales& scales_;
  Carver carver_;
  std::int32_t* sizes_;
  std::int32_t* order_;
  std::int32_t* places_;
  decltype(experts::take_hidden<X, Scales>(std::declval<Carver&>(), 0, 0)) hidden_;
  MatrixView<Row, Layout::row_major> rows_;
};

/// Sets `bytes` to the workspace that the layer needs, and if it `Launches`, does that.
template <Math M, bool Launches, class X, class Ids, class Weights, class Up, class Down, class Y,
          class Gating, class... UpDs, class Op, class... DownDs, class Scales>
Status run_layer([[maybe_unused]] std::size_t& bytes, const X& x, const Ids& ids,
                 const Weights& weights, const Up& up, const Down& down, const Y& y,
                 const Fusion<Gating, UpDs...>& first, const Fusion<Op, DownDs...>& second,
                 const Options& options, const Scales& scales) {
  if constexpr (require_layer<X, Ids, Weights, AsStored<Down>, Y, Scales, UpDs..., DownDs...>()) {
    using Own = Layer<M, X, Up, Down, Y, Fusion<Gating, UpDs...>, Fusion<Op, DownDs...>, Scales>;
    const experts::AnyLayer layer = any_layer(x, ids, weights, up, down, y);
    Status status = experts::check_geometry(layer);
    if (status.ok())
      status = Own(layer, x, up, down, first, second, scales, nullptr).measure(options, bytes);
    if constexpr (Launches) {
      if (status.ok()) {
        status =
            experts::check_layer(layer, first, second, scales, options.workspace, options.stream);
      }
      if (!status.ok() || layer.y.is_empty()) return status;
      WorkspaceLease lease(options.stream);
      status = lease.acquire(bytes, options.workspace);
      if (!status.ok()) return status;
      return Own(layer, x, up, down, first, second, scales, lease.pointer())
          .launch(
              {options.stream, options.split_k, {lease.pointer(), bytes}, options.batch_invariant});
    }
    return status;
  }
  return {};
}

}  // namespace detail
}  // namespace wavetile
