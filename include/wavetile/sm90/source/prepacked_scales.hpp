// `prepack` puts the scales of neighbouring rows side by side, aligned and padded. A few whole
// chunks then bring those of a step. That matters, since the producer's instructions compete with
// those that widen.
#pragma once

#include <wavetile/sm90/source/indexed_rows.hpp>
#include <wavetile/sm90/source/scale_reader.hpp>

namespace wavetile::detail::sm90 {

template <Scaling S, int Rows, int TileK, int Branches>
struct ScaleReader<PrepackedScales<S, Rows, TileK>, Branches> {
  using Scales = PrepackedScales<S, Rows, TileK>;

  ScaleReader() = default;

  WAVETILE_DEVICE ScaleReader(const ScaleMatrix& matrix, const Work& work, Index first_row)
      : pitch_(matrix.grid.k_stride * bits / 8) {
    const BlockScales& grid = matrix.grid;
    const Index row = first_row + lane_id() % chunks * per_chunk;
    const Index block =
        static_cast<Index>(static_cast<std::uint64_t>(work.depth.begin) / Scales::depth) +
        lane_id() / chunks;
    next_ = static_cast<const unsigned char*>(grid.data) +
            (work.batch * grid.batch_stride + block * grid.k_stride + row) * bits / 8;
    blocks_left_ = row < matrix.rows ? static_cast<int>(matrix.blocks - block) : 0;
  }

  /// The lanes must then each arrive twice: at once, and after their copies.
  WAVETILE_DEVICE void start_load(Scales& scales, int branch) {
    const int own = lane_id() / chunks;
    const std::uint32_t to = shared_address(&scales) + own * Scales::block_bytes +
                             (branch * chunks + lane_id() % chunks) * chunk_bytes;
    WAVETILE_UNROLL
    for (int i = 0; i < Scales::blocks; i += warp_size / chunks) {
      if (i + own >= Scales::blocks) continue;
      start_chunk_copy(to + i * Scales::block_bytes, next_ + pitch_ * i, i < blocks_left_);
    }
    if (steps_per_block > 1 && ++step_ % steps_per_block != 0) return;
    next_ += pitch_ * Scales::blocks;
    blocks_left_ -= Scales::blocks;
  }

 private:
  static constexpr int bits = bits_of<ScaleOf<S>>;
  static constexpr int per_chunk = 8 * chunk_bytes / bits;
  /// Of one block and branch.
  static constexpr int chunks = Rows / Branches / per_chunk;
  static constexpr unsigned steps_per_block = ceil_div(Scales::depth, TileK);
  static_assert(warp_size % chunks == 0);

  const unsigned char* next_ = nullptr;
  Index pitch_ = 0;
  int blocks_left_ = 0;
  unsigned step_ = 0;
};

}  // namespace wavetile::detail::sm90
