// What becomes of the sums over a part of K: the blocks of a cluster add them up among themselves,
// or they go to the workspace for a second kernel.
#pragma once

#include <cstdint>
#include <wavetile/sm90/epilogue/branches.hpp>
#include <wavetile/sm90/pipeline/parameters.hpp>
#include <wavetile/sm90/warp/fragment.hpp>

namespace wavetile::detail::sm90 {

template <class C>
WAVETILE_DEVICE void store_partial_sums(const typename C::Accumulators& sums,
                                        const PartialSums& slots, const Work& work,
                                        const Schedule<C>& schedule, int consumer, int warp) {
  const Origin in_team = schedule.place_in_team();
  const int row =
      static_cast<int>(in_team.row) + C::first_row_of(consumer) + warp * rows_per_warp + lane_row();
  const int column =
      static_cast<int>(in_team.column) + C::first_column_of(consumer) + lane_column();
  // A real instruction, which leaves promoted sums free to lie in any register: see `at` below.
  using Sum = typename C::Sum;
  const auto copy = [](Sum sum) { return C::has_promotion ? sum + Sum{} : sum; };
  // Slots lie as E does.
  const int rows = C::transposes_e ? slots.columns : slots.rows;
  const int columns_left = min((C::transposes_e ? slots.rows : slots.columns) - column,
                               schedule.width() - lane_column());
  WAVETILE_UNROLL
  for (int index = 0; index < 2 * C::result_blocks * C::branches; ++index) {
    const int half = index / C::branches;
    const int branch = index % C::branches;
    const int line = row + half / 2 * block_rows + half % 2 * 8;
    if (line >= rows) continue;
    Sum* first = slots.slot<Sum>(work.slot) + branch * slots.branch_size() +
                 (C::transposes_e ? column * slots.columns + line : line * slots.columns + column);
    WAVETILE_UNROLL
    for (int j = 0; j < C::consumer_result_n; j += 8) {
      const Sum* pair = sums_of<C>(sums, half / 2, branch) + (j / 2 + half % 2 * 2);
      if constexpr (C::transposes_e) {
        if (j < columns_left) first[0] = copy(pair[0]);
        if (j + 1 < columns_left) first[rows] = copy(pair[1]);
        first += 8 * rows;
      } else if (j < columns_left) {
        *reinterpret_cast<Packed<Sum, 2>*>(first + j) = {{{copy(pair[0]), copy(pair[1])}}};
      }
    }
  }
}

template <class C>
struct ClusterBarriers {
  /// No block of the cluster still reads its ring.
  Barrier rings_free;
  Barrier shares_arrived[consumer_count * warps_per_group];

  WAVETILE_DEVICE void init(int blocks) {
    rings_free.init(blocks * warps_per_group * (C::ping_pong ? 1 : consumer_count));
    for (Barrier& barrier : shares_arrived) barrier.init(1);
  }
};

/// The blocks of a cluster hold the shares of one tile. Each warp's part of it is finished by one
/// of them, which adds to its own share those of the others, in the order of K.
template <class C>
class ClusterAdder {
  static constexpr int per_block = C::consumer_n / 2;
  using Four = Packed<typename C::Sum, 4>;
  static constexpr int row_bytes = warp_size * bytes_of<Four>;

 public:
  /// `memory` is the ring's, which has served its last tile. `warp` counts those of both consumers.
  WAVETILE_DEVICE ClusterAdder(void* memory, ClusterBarriers<C>& barriers, int blocks, int width,
                               int warp)
      : fours_((C::narrows ? width : C::consumer_n) / 8),
        share_bytes_(C::row_blocks * fours_ * row_bytes),
        inbox_(static_cast<unsigned char*>(memory) + warp / blocks * (blocks - 1) * share_bytes_ +
               lane_id() * bytes_of<Four>),
        rings_free_(barriers.rings_free),
        arrived_(barriers.shares_arrived[warp]),
        blocks_(blocks),
        owner_(warp % blocks) {}

  /// Returns whether `sums` have become the totals.
  WAVETILE_DEVICE bool add(typename C::Accumulators& sums, bool is_needed) const {
    __syncwarp();
    if (lane_id() < blocks_) rings_free_.arrive_in(rank_of(lane_id()));
    // Every warp waits, since its block must not leave while others may still arrive here.
    rings_free_.wait(0);
    if (!is_needed) return false;
    const int share = share_in_cluster();
    if (share == owner_) {
      receive(sums);
    } else {
      send(sums, share < owner_ ? share : share - 1);
    }
    return share == owner_;
  }

 private:
  /// Of the block that has that share of this one's tile.
  WAVETILE_DEVICE static int rank_of(int share) {
    return rank_in_cluster() - share_in_cluster() + share;
  }

  /// Calls `body(first sum, offset in a share)` for each four sums.
  template <class Body>
  WAVETILE_DEVICE void for_each_four(Body body) const {
    WAVETILE_UNROLL
    for (int four = 0; four < C::row_blocks * per_block / 4; ++four) {
      const int in_block = four / C::row_blocks;
      if (in_block < fours_)
        body(four % C::row_blocks * per_block + 4 * in_block, four * row_bytes);
    }
  }

  /// Sent in their own order, promoted sums would each have to lie in the same bank of registers
  /// as the scratch that is added to them, which halves the rate of those additions.
  WAVETILE_DEVICE static typename C::Sum& at(typename C::Accumulators& sums, int i) {
    if (C::has_promotion) i ^= 1;
    return sums[i / per_block][i % per_block];
  }

  WAVETILE_DEVICE void send(typename C::Accumulators& sums, int place) const {
    const std::uint32_t to =
        in_block(shared_address(inbox_) + place * share_bytes_, rank_of(owner_));
    const std::uint32_t barrier = in_block(arrived_.address(), rank_of(owner_));
    for_each_four([&](int i, int offset) {
      asm volatile(
          "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], "
          "{%1, %2, %3, %4}, [%5];" ::"r"(to + offset),
          "r"(code_of(at(sums, i))), "r"(code_of(at(sums, i + 1))), "r"(code_of(at(sums, i + 2))),
          "r"(code_of(at(sums, i + 3))), "r"(barrier)
          : "memory");
    });
  }

  WAVETILE_DEVICE void receive(typename C::Accumulators& sums) const {
    if (elect_one()) arrived_.arrive_expecting((blocks_ - 1) * share_bytes_);
    arrived_.wait(0);
    WAVETILE_NO_UNROLL
    for (int place = 0; place < blocks_ - 1; ++place) {
      for_each_four([&](int i, int offset) {
        const Four part = *reinterpret_cast<const Four*>(inbox_ + place * share_bytes_ + offset);
        WAVETILE_UNROLL
        for (int next = 0; next < 4; ++next) at(sums, i + next) += part[next];
      });
    }
  }

  int fours_;
  int share_bytes_;
  unsigned char* inbox_;
  Barrier& rings_free_;
  Barrier& arrived_;
  int blocks_;
  int owner_;
};

}  // namespace wavetile::detail::sm90
