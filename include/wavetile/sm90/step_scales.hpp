// Block scales go straight from global memory to a consumer's registers, one K step ahead of their
// use. Each lane loads a few of those that its warp needs, and hands them out by shuffles. So they
// may have any layout and alignment, and take no shared memory from the ring.
#pragma once

#include <wavetile/sm90/config.hpp>
#include <wavetile/sm90/fragment.hpp>

namespace wavetile::detail::sm90 {

/// The scales of `Count` rows of an operand, for each block of a K step.
template <Scaling S, int Count, int TileK>
class StepScales {
  using Scale = ScaleOf<S>;
  static constexpr int depth = scale_depth(S);
  static constexpr int blocks = ceil_div(TileK, depth);
  static constexpr int per_lane = ceil_div(Count * blocks, warp_size);

 public:
  WAVETILE_DEVICE explicit StepScales(const ScaleMatrix& matrix) : matrix_(matrix) {}

  /// `row_of(i)` is the operand's row for index i. Rows and blocks past the end repeat the last:
  /// they meet only zeros.
  template <class RowOf>
  WAVETILE_DEVICE void begin(const Work& work, RowOf row_of) {
    WAVETILE_UNROLL
    for (int i = 0; i < per_lane; ++i) {
      const auto row = static_cast<std::uint64_t>(min(row_of(entry(i) % Count), matrix_.last_row));
      rows_[i] = static_cast<const Scale*>(matrix_.grid.data) +
                 work.batch * matrix_.grid.batch_stride +
                 row / scale_rows(S) * matrix_.grid.row_stride;
    }
    step_ = static_cast<std::uint32_t>(static_cast<std::uint64_t>(work.depth.begin) / TileK);
    if (matrix_.last_block >= 0) fetch();
  }

  /// Moves on to the step that was fetched, and starts to fetch the next.
  WAVETILE_DEVICE void advance() {
    WAVETILE_UNROLL
    for (int i = 0; i < per_lane; ++i) current_[i] = from_code<Scale>(fetched_[i]);
    ++step_;
    fetch();
  }

  /// The scale of index `step + in_lane` at `k`. Only `in_lane` may differ between lanes, and it
  /// must not carry the sum past a multiple of 8.
  [[nodiscard]] WAVETILE_DEVICE float at(int step, int in_lane, int k) const {
    const int first = k / depth * Count + step;
    if constexpr (Count * blocks == 1) return current_[0];
    return __shfl_sync(0xffffffff, current_[first / warp_size], first % warp_size + in_lane);
  }

 private:
  WAVETILE_DEVICE static unsigned entry(int i) {
    return static_cast<unsigned>(i * warp_size + lane_id()) % (Count * blocks);
  }

  WAVETILE_DEVICE void fetch() {
    const Index first = TileK >= depth ? Index{step_} * blocks : step_ / max(depth / TileK, 1);
    WAVETILE_UNROLL
    for (int i = 0; i < per_lane; ++i) {
      const Index block = min(first + entry(i) / Count, matrix_.last_block);
      fetched_[i] = code_of(rows_[i][block * matrix_.grid.k_stride]);
    }
  }

  const ScaleMatrix& matrix_;
  Array<const Scale*, per_lane> rows_{};
  Array<std::uint32_t, per_lane> fetched_{};
  Array<float, per_lane> current_{};
  std::uint32_t step_ = 0;
};

template <int Count, int TileK>
class StepScales<Scaling::none, Count, TileK> {
 public:
  WAVETILE_DEVICE explicit StepScales(const ScaleMatrix& /*matrix*/) {}

  template <class RowOf>
  WAVETILE_DEVICE static void begin(const Work& /*work*/, RowOf /*row_of*/) {}
  WAVETILE_DEVICE static void advance() {}
  WAVETILE_DEVICE static float at(int /*step*/, int /*in_lane*/, int /*k*/) { return 1; }
};

/// A's scales, for a warp's 16 rows in each of its consumer's blocks.
template <class C>
class RowScales {
  static constexpr int per_block = scale_rows(C::A::scaling) == 1 ? rows_per_warp : 1;

 public:
  WAVETILE_DEVICE RowScales(const ScaleMatrix& matrix, int warp) : scales_(matrix), warp_(warp) {}

  WAVETILE_DEVICE void begin(const Work& work, Index first_row) {
    scales_.begin(work, [&](unsigned i) {
      return first_row + (i / per_block * block_rows + warp_ * rows_per_warp + i % per_block);
    });
  }

  WAVETILE_DEVICE void advance() { scales_.advance(); }

  /// For the lane's two rows.
  [[nodiscard]] WAVETILE_DEVICE Array<float, 2> at(int block, int k) const {
    if constexpr (per_block == 1) {
      const float scale = scales_.at(block, 0, k);
      return {scale, scale};
    } else {
      return {scales_.at(block * per_block, lane_row(), k),
              scales_.at(block * per_block + 8, lane_row(), k)};
    }
  }

 private:
  StepScales<C::A::scaling, C::row_blocks * per_block, C::tile_k> scales_;
  int warp_;
};

/// B's scales: one for each of a consumer's columns, or for each `Width` of them.
template <class C, int Width>
class ColumnScales {
  static constexpr int spacing = scale_rows(C::B::scaling) == 1 ? 1 : Width;

 public:
  WAVETILE_DEVICE explicit ColumnScales(const ScaleMatrix& matrix) : scales_(matrix) {}

  WAVETILE_DEVICE void begin(const Work& work, Index first_column) {
    scales_.begin(work, [&](unsigned i) { return first_column + i * spacing; });
  }

  WAVETILE_DEVICE void advance() { scales_.advance(); }

  /// For column `step + lane_column()`.
  [[nodiscard]] WAVETILE_DEVICE float at(int step, int k) const {
    return scales_.at(step / spacing, spacing == 1 ? lane_column() : 0, k);
  }

 private:
  StepScales<C::B::scaling, C::consumer_n / spacing, C::tile_k> scales_;
};

}  // namespace wavetile::detail::sm90
