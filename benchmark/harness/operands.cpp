#include "operands.hpp"

#include <cmath>
#include <numeric>
#include <random>
#include <wavetile/convert/executors.hpp>

namespace wavetile::bench {
namespace {

using detail::ceil_div;
using detail::DKind;
using detail::InputType;
using detail::Scales;

constexpr int past_the_cache = 200 << 20;

struct Distribution {
  float mean;
  float deviation;
};

/// A thread fills a run, since packed elements share their bytes.
template <class T>
struct Fill {
  static constexpr int run = 4;

  T* data;
  Index count;
  std::uint64_t seed;
  Distribution distribution;

  template <class Memory>
  WAVETILE_DEVICE void operator()(Memory /*memory*/, Index index) const {
    for (Index i = index * run; i < detail::min((index + 1) * run, count); ++i) {
      // SplitMix64's finaliser, then the Box-Muller transform.
      std::uint64_t bits = (i + (seed << 44)) * 0x9e3779b97f4a7c15;
      bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
      bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
      const float radius = sqrtf(-2 * logf(static_cast<float>((bits >> 40) + 1) * 0x1p-24F));
      const float angle = static_cast<float>(bits >> 8 & 0xffffff) * 0x1p-24F * 6.2831853F;
      const float drawn = distribution.mean + distribution.deviation * radius * cosf(angle);
      // An integer has no NaN for poison.
      detail::store_element(data, i,
                            is_integer(detail::element_type_of<T>) && drawn != drawn
                                ? detail::from_code<T>(bits >> 32)
                                : detail::narrowed<T>(drawn));
    }
  }
};

void fill(void* data, Index bytes, ElementType type, std::uint64_t seed, Distribution values) {
  detail::convert::OnDevice device(nullptr, "filling");
  const Index count = bytes * 8 / bit_width(type);
  detail::visit_type(type, [&]<class T>(T /*element*/) {
    device.for_each(ceil_div(count, Fill<T>::run),
                    Fill<T>{static_cast<T*>(data), count, seed, values});
  });
  require(device.status());
}

/// Reads memory, and zeroes what is not yet zero. That keeps the loads, and leaves no dirty lines.
struct ReadThrough {
  struct alignas(16) Chunk : detail::Array<std::uint32_t, 4> {};

  Chunk* chunks;

  template <class Memory>
  WAVETILE_DEVICE void operator()(Memory /*memory*/, Index index) const {
    const Chunk chunk = chunks[index];
    if ((chunk[0] | chunk[1] | chunk[2] | chunk[3]) != 0) chunks[index] = {};
  }
};

AnyView dense(ElementType type, Layout layout, Index rows, Index columns, Index batch,
              Index ld_multiple = 1) {
  AnyView view{.type = type, .layout = layout, .rows = rows, .columns = columns};
  view.ld = detail::round_up(view.line_length(), is_packed(type) ? 4 : ld_multiple);
  view.batch = {batch, view.lines() * view.ld};
  return view;
}

/// One row, one column or one element, which the whole batch shares.
AnyView broadcast(ElementType type, DKind kind, Index m, Index n) {
  AnyView view = dense(type, kind == DKind::per_row ? Layout::col_major : Layout::row_major,
                       kind == DKind::per_row ? m : 1, kind == DKind::per_column ? n : 1, 1);
  view.is_broadcast = true;
  return view;
}

/// A, or the transpose of B. Float scales lie as cuBLASLt demands.
AnyScaled input_of(const InputType& type, Layout layout, Index rows, Index k, Index batch) {
  AnyScaled input{dense(type.element, layout, rows, k, batch)};
  if (type.has_scalar() || type.scales == Scales::lines) {
    input.factors =
        broadcast(type.scale, type.has_scalar() ? DKind::scalar : DKind::per_row, rows, 1);
    if (!type.has_scalar()) input.factors.batch = {batch, 0};
  }
  if (type.scaling() == detail::Scaling::none) return input;
  input.block_rows = scale_rows(type.scaling());
  input.block_columns = type.depth();
  const auto grid = [&](ElementType its) {
    return dense(its, type.scales == Scales::row_blocks ? Layout::col_major : Layout::row_major,
                 ceil_div(rows, input.block_rows), ceil_div(k, input.block_columns), batch,
                 type.scales == Scales::mx || type.has_groups() ? 1 : 4);
  };
  input.blocks = grid(scale_type(type.scaling()));
  if (type.zeros != detail::Zeros::none) input.zeros = grid(type.zero_type());
  return input;
}

/// As `prepack` pads a B. Its random elements are as good in one order as in another, but those
/// past K meet only zeros and must be finite, as all of them are.
void pad_to_bands(AnyView& b) {
  b.ld = detail::round_up(b.rows, 8 * detail::prepacked_vector(bit_width(b.type)));
  b.batch.stride = detail::round_up(b.columns, detail::prepacked_band) * b.ld;
}

Index bytes_of(const AnyView& view) {
  return view.batch.count *
         std::max(view.lines() * view.pitch_bytes(), bytes_in(view.batch.stride, view.type));
}

/// Calls `use(view, distribution)` for each tensor, present or not.
template <class Use>
void for_each_tensor(Arguments& arguments, Use use) {
  const auto input = [&](AnyScaled& its, float deviation) {
    // Narrow elements use their type's range, as quantised ones do, and their scales undo that.
    const ElementType type = its.values.type;
    const float middle =
        is_integer(type) ? static_cast<float>(least_integer(type) + most_integer(type) + 1) / 2 : 0;
    const float spread =
        is_quantized(type) ? (detail::bit_cast<float>(largest_bits(type)) - middle) / 4 : deviation;
    const Distribution scales{deviation / spread, deviation / spread / 8};
    use(its.values, Distribution{middle, spread});
    use(its.factors, scales);
    use(its.blocks, its.factors.is_empty() ? scales : Distribution{1, 0.125F});
    use(its.zeros, Distribution{middle, 1});
  };
  input(arguments.a, 1);
  const float weights = 1 / std::sqrt(static_cast<float>(arguments.a.values.columns));
  input(arguments.b, weights);
  if (arguments.b_gating.are_apart) input(arguments.b_gating.up, weights);
  for (AnyView& d : arguments.ds.items) use(d, Distribution{0, 1});
  use(arguments.e, Distribution{0, 1});
}

}  // namespace

Arguments layout_of(const Case& problem) {
  using detail::Axis;
  const auto [types, layouts, functor, ds, math, group_axis] = problem.signature;
  const auto [m, n, k, batch] = problem.size;
  const Index products = n * problem.signature.branches();
  // `prepack` parts gate and up.
  const bool are_apart = layouts.is_b_prepacked && problem.signature.is_gated();
  // Groups share the matrices that they cut.
  const auto count_unless_cut = [&, axis = group_axis, count = batch](Axis first, Axis second) {
    return axis == first || axis == second ? 1 : count;
  };
  const Index results = count_unless_cut(Axis::m, Axis::n);
  Arguments arguments{
      problem.signature, input_of(types.a, layouts.a, m, k, count_unless_cut(Axis::m, Axis::k)),
      transposed(input_of(types.b, detail::transposed(layouts.b), are_apart ? n : products, k,
                          count_unless_cut(Axis::n, Axis::k))),
      dense(types.e, layouts.e, m, n, results)};
  for (int i = 0; i < ds.count; ++i) {
    const Layout layout = ds.kinds[i] == DKind::row_major ? Layout::row_major : Layout::col_major;
    arguments.ds[i] = is_full(ds.kinds[i]) ? dense(types.e, layout, m, products, results)
                                           : broadcast(types.e, ds.kinds[i], m, products);
  }
  if (layouts.is_b_prepacked) pad_to_bands(arguments.b.values);
  if (are_apart) arguments.b_gating = {.up = arguments.b, .are_apart = true};
  arguments.linear = {0.75F, 0.5F};
  return arguments;
}

std::vector<Index> group_ends_of(const Case& problem) {
  using detail::Axis;
  const Axis axis = problem.signature.group_axis;
  if (axis == Axis::none) return {};
  const Index extent = axis == Axis::m   ? problem.size.m
                       : axis == Axis::n ? problem.size.n
                                         : problem.size.k;
  const Index unit = axis == Axis::k ? unit_of_k(1, traits_of(problem.signature)) : 1;
  std::mt19937 generator(1);
  std::lognormal_distribution<double> popularity(0, 0.5);
  std::vector<double> shares(problem.size.batch);
  for (double& share : shares) share = popularity(generator);
  std::partial_sum(shares.begin(), shares.end(), shares.begin());
  std::vector<Index> ends;
  ends.reserve(shares.size());
  for (const double share : shares)
    ends.push_back(std::llround(share / shares.back() * static_cast<double>(extent)) / unit * unit);
  ends.back() = extent;
  return ends;
}

Operands::Operands(const Case& problem) : problem_(problem), group_ends_(group_ends_of(problem)) {
  Arguments arguments = layout_of(problem);
  arguments.groups =
      row_groups(offsets(group_ends_.data()), static_cast<Index>(group_ends_.size())).sizes;
  for_each_tensor(arguments, [&](const AnyView& view, Distribution /*values*/) {
    bytes_ += static_cast<double>(bytes_of(view));
  });
  constexpr double most_sets = 256;
  const auto count = static_cast<Index>(
      is_simulator ? 1 : std::min(std::ceil(past_the_cache / bytes_), most_sets));

  const auto stride_of = [](const AnyView& view) { return detail::round_up(bytes_of(view), 768); };
  for_each_tensor(arguments, [&](AnyView& view, Distribution values) {
    if (view.is_empty()) return;
    const Index bytes = (count - 1) * stride_of(view) + bytes_of(view);
    char* const data = memory_.emplace_back(bytes).data();
    fill(data, bytes, view.type, memory_.size(), values);
    view.data = data;
  });
  for (Index set = 0; set < count; ++set) {
    for_each_tensor(sets_.emplace_back(arguments), [&](AnyView& view, Distribution /*values*/) {
      if (!view.is_empty()) view.data = static_cast<const char*>(view.data) + set * stride_of(view);
    });
    if (!arguments.b_gating.are_apart) sets_.back().b_gating.up = sets_.back().b;
    sets_.back().d_gating.up = sets_.back().ds[0];
  }
}

void Operands::empty_cache(Stream stream) {
  if (is_simulator) return;
  static DeviceBuffer<ReadThrough::Chunk> ballast(past_the_cache / sizeof(ReadThrough::Chunk));
  detail::convert::OnDevice device(stream, "emptying the cache");
  device.for_each(static_cast<Index>(ballast.size()), ReadThrough{ballast.data()});
  require(device.status());
}

void Operands::poison_result() const {
  const AnyView& e = first().e;
  fill(const_cast<void*>(e.data), bytes_of(e), e.type, 0, {NAN, 0});
}

Runner::Runner(const Instance& instance, const Operands& operands, int split_k)
    : instance_(instance),
      info_(instance.kernel_info({operands.first(), {.split_k = split_k}})),
      workspace_(info_.status.ok() ? info_.workspace_bytes : 0),
      options_{.split_k = split_k, .workspace = {workspace_.data(), workspace_.size()}} {}

std::string text_of(const KernelInfo& kernel) {
  return detail::concat(detail::text_of(kernel.policy.tile),
                        kernel.split_k == 1          ? ""
                        : kernel.split_k == stream_k ? " stream-K"
                                                     : detail::concat(" split ", kernel.split_k),
                        kernel.workspace_bytes > 0 ? " workspace" : "");
}

}  // namespace wavetile::bench
