// Tile orders, operand sources, epilogues and main loops of a user's own.
#include "parts.hpp"

#include <algorithm>

namespace wavetile::test {
namespace {

using testing::Each;
using testing::HasSubstr;

constexpr Policy oblong{.tile = {64, 128, 32}};
constexpr Policy persistent{.tile = {64, 128, 32}, .persistent = true};

/// The tiles in a list in device memory, each over the K steps of its entry.
struct Listed {
  struct Entry {
    int row;
    int column;
    int batch;
    int first_step;
    int end_step;
  };

  const Entry* entries;
  Index count;

  [[nodiscard]] Index jobs(const Tiling& /*tiling*/) const { return count; }

  [[nodiscard]] __device__ Work work(const Tiling& tiling, std::uint32_t job) const {
    const Entry entry = entries[job];
    return tiling.cut(tiling.work(entry.row, entry.column, entry.batch), entry.first_step,
                      entry.end_step);
  }
};

using OwnOrder = OnDevice;

template <Policy P, Layout L>
void expect_only_listed_tiles() {
  constexpr Index m = 150;
  constexpr Index n = 140;
  constexpr Index k = 104;
  std::vector<Listed::Entry> entries{{2, 1, 1, 0, 9},  {3, 0, 0, 0, 9}, {0, 1, 0, 1, 3},
                                     {0, -1, 0, 0, 9}, {1, 0, 1, 2, 4}, {0, 0, 2, 0, 9},
                                     {1, 1, 0, 3, 3}};
  // Enough to give a persistent worker several, of which most are nothing.
  entries.insert(entries.begin() + 2, 700, {0, 2, 0, 0, 9});
  const DeviceBuffer list(entries);
  // With ones in A, and its k in each row of B, a sum tells which part of K it has.
  std::vector<fp16> depths(k * n);
  for (Index i = 0; i < k * n; ++i) depths[i] = fp16(static_cast<float>(i % k));
  const DeviceBuffer a(std::vector(m * k, fp16(1.0F)));
  const DeviceBuffer b(depths);
  DeviceBuffer e(std::vector(2 * m * n, -1.0F));
  const MatrixView<float, L> view{e.data(), m, n, L == Layout::row_major ? n : m, {2, m * n}};
  const Kernel kernel{Listed{list.data(), static_cast<Index>(entries.size())}, Pipelined<P>{},
                      store(view)};
  ASSERT_EQ(launch(kernel, row_major(a.data(), m, k), col_major(b.data(), k, n)).message(), "");

  std::vector expected(2 * m * n, -1.0F);
  for (const Listed::Entry& entry : entries) {
    const Index first = entry.first_step * 32;
    const Index end = std::min<Index>(entry.end_step * 32, k);
    const Index sum = (first + end - 1) * (end - first) / 2;
    for (Index i = 0; i < m * n && entry.batch < 2; ++i) {
      const Index row = L == Layout::row_major ? i / n : i % m;
      const Index column = L == Layout::row_major ? i % n : i / m;
      if (row / 64 == entry.row && column / 128 == entry.column)
        expected[entry.batch * m * n + i] = static_cast<float>(sum);
    }
  }
  EXPECT_EQ(e.to_host(), expected);
}

TEST_F(OwnOrder, GetsItsTilesAndItsPartsOfK) {
  expect_only_listed_tiles<oblong, Layout::row_major>();
}

TEST_F(OwnOrder, KeepsItsAxesWhenEIsColumnMajor) {
  expect_only_listed_tiles<persistent, Layout::col_major>();
}

TEST_F(OwnOrder, MayHaveNoJobsButCannotBeSplit) {
  const auto x = normal<fp16>(64 * 64, 1);
  DeviceBuffer e(std::vector(64 * 64, -1.0F));
  const auto run = [&](Index jobs, int split_k) {
    const Kernel kernel{Listed{nullptr, jobs}, Pipelined<oblong>{},
                        store(row_major(e.data(), 64, 64))};
    return launch(kernel, row_major(x.data(), 64, 64), col_major(x.data(), 64, 64),
                  {.split_k = split_k})
        .message();
  };
  EXPECT_EQ(run(0, 0), "");
  EXPECT_THAT(run(1, 2), HasSubstr("must be 0 or 1 for a tile order of your own"));
  EXPECT_THAT(run(-1, 0), HasSubstr("its -1 jobs"));
  EXPECT_THAT(run(Index{1} << 32, 0), HasSubstr("its 4294967296 jobs"));
  EXPECT_THAT(e.to_host(), Each(-1.0F));
}

/// A batch of matrices whose rows lie backwards. Every fifth row and every seventh vector is zero.
template <class T>
struct Backwards {
  using Element = T;
  using Depth = Index;
  struct Row {
    const T* first;
    bool is_zero;
  };
  static constexpr int per_vector = 16 / sizeof(T);

  const T* data;
  Index rows;
  Index k;

  [[nodiscard]] __host__ __device__ Row row(Index index, Index batch) const {
    // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): it is null only if there are no rows
    return {data + (batch * rows + rows - 1 - index) * k, index % 5 == 4};
  }
  __host__ __device__ static Depth depth(Index index) { return index; }
  __host__ __device__ static const T* address(Row row, Depth index) {
    return row.is_zero || index / per_vector % 7 == 6 ? nullptr : row.first + index;
  }
};

/// Random data for such a source, and the plain matrices that it stands for.
template <class T>
struct Twins {
  DeviceBuffer<T> stored;
  DeviceBuffer<T> plain;
  Index rows;
  Index k;
  Index batches;

  Twins(Index row_count, Index depth, Index count, unsigned seed)
      : rows(row_count), k(depth), batches(count) {
    const std::vector<T> values = normal_values<T>(batches * rows * k, seed);
    const Backwards<T> on_host{values.data(), rows, k};
    std::vector<T> gathered(values.size());
    for (Index i = 0; i < batches * rows * k; ++i) {
      const T* from = on_host.address(on_host.row(i / k % rows, i / k / rows), i % k);
      gathered[i] = from == nullptr ? T(0.0F) : *from;
    }
    stored = DeviceBuffer(values);
    plain = DeviceBuffer(gathered);
  }

  [[nodiscard]] auto as_source() const {
    return source(Backwards<T>{stored.data(), rows, k}, rows, k, batches);
  }
  [[nodiscard]] auto as_view() const {
    return batched(row_major(plain.data(), rows, k), batches, rows * k);
  }
};

using OwnSource = OnDevice;

TEST_F(OwnSource, ServesAsAWithTheLibrarysChoiceOfKernel) {
  for (const Size size : {Size{1, 9, 8}, {7, 200, 520}, {130, 3, 72}, {300, 260, 136}, {5, 5, 0}}) {
    const auto [m, n, k] = size;
    const Twins<fp16> a(m, k, 2, 1);
    const auto weights = normal<fp16>(k * n, 2);
    const auto scales = normal<float>(m, 3);
    const auto b = row_major(weights.data(), k, n);
    const auto by_row = batched(per_row(scales.data()), 2, 0);
    for (const int split_k : {0, 3}) {
      auto result = poisoned(2 * m * n);
      const auto e = batched(row_major(result.data(), m, n), 2, m * n);
      const Status status = gemm(scaled(a.as_source(), by_row), b, e, {.split_k = split_k});
      EXPECT_EQ(fault_of(status, scaled(a.as_view(), by_row), b, e), "") << size << ", " << split_k;
    }
  }
}

TEST_F(OwnSource, TakesEachKernelOfAGpuThroughManyTiles) {
  if (backend::is_simulator()) GTEST_SKIP() << "too large for the simulator";
  for (const Size size :
       {Size{9000, 1024, 200}, {20000, 192, 136}, {40000, 64, 72}, {900, 1000, 328}}) {
    const auto [m, n, k] = size;
    const Twins<fp16> a(m, k, 1, 1);
    const auto weights = normal<fp16>(k * n, 2);
    const auto b = row_major(weights.data(), k, n);
    auto result = poisoned(m * n);
    const auto e = row_major(result.data(), m, n);
    EXPECT_EQ(
        fault_of(gemm(scaled(a.as_source(), per_row<float>(nullptr)), b, e), a.as_view(), b, e), "")
        << size;
  }
}

template <class T>
void expect_two_sources_to_multiply() {
  constexpr Index m = 70;
  constexpr Index n = 135;
  constexpr Index k = 112;
  const Twins<T> a(m, k, 1, 1);
  const Twins<T> b(n, k, 1, 2);
  auto result = poisoned(m * n);
  const auto e = col_major(result.data(), m, n);
  const Status status = gemm<persistent>(a.as_source(), transposed(b.as_source()), e);
  EXPECT_EQ(fault_of(status, a.as_view(), transposed(b.as_view()), e), "");
}

TEST_F(OwnSource, ServesAsBothOperandsInEachWidth) {
  expect_two_sources_to_multiply<float>();
  expect_two_sources_to_multiply<e4m3>();
}

TEST_F(OwnSource, MeetsMxWeightsAtExtremeScales) {
  constexpr Index m = 9;
  constexpr Index n = 20;
  constexpr Index k = 72;
  const Twins<bf16> a(m, k, 1, 1);
  const auto weights = normal<e2m1>(k * n, 2);
  std::vector powers(3 * n, e8m0(2.0F));
  powers[4] = e8m0(0x1p110F);
  const DeviceBuffer scales(powers);
  const auto b = mx(col_major(weights.data(), k, n), col_major(scales.data(), 3, n));
  auto result = poisoned(m * n);
  const auto e = row_major(result.data(), m, n);
  EXPECT_EQ(fault_of(gemm<oblong>(a.as_source(), b, e), a.as_view(), b, e), "");
}

TEST_F(OwnSource, ServesRowGroups) {
  constexpr Index m = 200;
  constexpr Index n = 72;
  constexpr Index k = 40;
  const Twins<fp16> a(m, k, 1, 1);
  const auto weights = normal<fp16>(3 * k * n, 2);
  const DeviceBuffer sizes(std::vector{67, 0, 133});
  const auto groups = row_groups(sizes.data(), 3);
  const auto b = batched(col_major(weights.data(), k, n), 3, k * n);
  auto result = poisoned(m * n);
  const auto e = row_major(result.data(), m, n);
  EXPECT_EQ(fault_of(grouped_gemm<oblong>(groups, a.as_source(), b, e), groups, a.as_view(), b, e),
            "");
}

TEST_F(OwnSource, NeedsWholeVectors) {
  const auto a = source(Backwards<fp16>{nullptr, 4, 12}, 4, 12);
  const Status status =
      kernel_info(a, row_major<fp16>(nullptr, 12, 4), row_major<float>(nullptr, 4, 4)).status;
  EXPECT_THAT(status.message(), HasSubstr("A: k = 12 must be a multiple of 8"));
}

/// Stores the sums, and counts how often each comes and whether any come out of order.
struct Recorded {
  float* sums;
  unsigned* visits;
  Index m;
  Index n;

  template <class Fragment>
  __device__ void write(const Fragment& fragment) const {
    Index last = -1;
    fragment.for_each([&](Index column, float sum) {
      const Index at = (fragment.batch * m + fragment.row) * n + column;
      sums[at] = sum;
      atomicAdd(&visits[at], column > last && column < n && fragment.row < m ? 1U : 100U);
      last = column;
    });
    if (last < 0) atomicAdd(&visits[0], 100U);
  }
};

template <class Loop, class A, class B>
void expect_each_sum_once(const A& a, const B& b, Size size, Index batches, int split_k) {
  SCOPED_TRACE(testing::Message() << size << ", split_k " << split_k);
  const auto [m, n, k] = size;
  auto sums = poisoned(batches * m * n);
  DeviceBuffer visits(std::vector(sums.size(), 0U));
  const Kernel kernel{AllTiles{}, Loop{}, Recorded{sums.data(), visits.data(), m, n}};
  DeviceBuffer<char> room(workspace_size(kernel, a, b, {.split_k = split_k}));
  const Status status =
      launch(kernel, a, b, {.split_k = split_k, .workspace = {room.data(), room.size()}});
  EXPECT_EQ(fault_of(status, a, b, batched(row_major(sums.data(), m, n), batches, m * n)), "");
  EXPECT_THAT(visits.to_host(), Each(1U));
}

using OwnEpilogue = OnDevice;

TEST_F(OwnEpilogue, GetsEachScaledSumOnceHoweverKIsSplit) {
  for (const Size size :
       {Size{1, 1, 1}, {3, 203, 1024}, {201, 6, 264}, {260, 301, 200}, {9, 9, 0}}) {
    const auto [m, n, k] = size;
    const auto x = normal<bf16>(2 * m * k, 1);
    const auto w = normal<bf16>(k * n, 2);
    const auto scales = normal<float>(m + n, 3);
    const auto a =
        scaled(batched(row_major(x.data(), m, k), 2, m * k), batched(per_row(scales.data()), 2, 0));
    const auto b = scaled(col_major(w.data(), k, n), per_column(scales.data() + m));
    for (const int split_k : {0, 1, 3, 11, stream_k})
      expect_each_sum_once<Pipelined<>>(a, b, size, 2, split_k);
  }
}

#if WAVETILE_CUDA
TEST_F(OwnEpilogue, GetsTheRowsOfWideTilesInParts) {
  for (const Size size : {Size{130, 256 + 129, 64}, Size{70, 256 + 127, 64}}) {
    const auto x = normal<bf16>(size.m * size.k, 1);
    const auto w = normal<bf16>(size.k * size.n, 2);
    expect_each_sum_once<Pipelined<Policy{.tile = {128, 256}}>>(
        row_major(x.data(), size.m, size.k), col_major(w.data(), size.k, size.n), size, 1, 0);
  }
}
#endif

TEST_F(OwnEpilogue, GetsSumsThatHadToBeComputedAgain) {
  constexpr Size size{5, 131, 64};
  const auto x = normal<bf16>(size.m * size.k, 1, 0x1p-20F);
  const auto w = normal<e4m3>(size.k * size.n, 2);
  const DeviceBuffer scales(std::vector(2 * size.n, e8m0(0x1p120F)));
  expect_each_sum_once<Pipelined<oblong>>(
      row_major(x.data(), size.m, size.k),
      mx(col_major(w.data(), size.k, size.n), col_major(scales.data(), 2, size.n)), size, 1, 0);
}

#if !WAVETILE_CUDA

struct SliceBySlice {
  static constexpr Policy policy{.tile = {64, 32, 64}, .warps = {2, 1, 2}};
  static constexpr int stages = 1;

  template <class Tile>
  __device__ static void multiply(const Tile& tile, typename Tile::Sums& sums) {
    auto loader = tile.loader();
    for (int step = 0; step < tile.steps(); ++step) {
      tile.barrier();
      loader.write(tile.stage(0));
      loader.fetch();
      tile.barrier();
      for (int slice = 0; slice < Tile::slices; ++slice) tile.multiply(sums, tile.stage(0), slice);
    }
  }
};

using OwnLoop = OnDevice;

TEST_F(OwnLoop, TakesAnyAlignmentAndKeepsSubnormals) {
  for (const Size size : {Size{1, 1, 1}, {72, 40, 200}, {65, 33, 131}}) {
    const auto [m, n, k] = size;
    const auto x = normal<fp16>(m * k, 1, 1e-4F);
    const auto w = normal<fp16>(k * n, 2);
    for (const int split_k : {1, 2}) {
      expect_each_sum_once<SliceBySlice>(row_major(x.data(), m, k), row_major(w.data(), k, n), size,
                                         1, split_k);
    }
  }
}

/// The built-in pipeline, with an instruction that adds each product twice.
struct Doubling : Pipelined<oblong> {
  template <class Usual>
  struct Instruction : Usual {
    __device__ static void multiply(typename Usual::Sums& sums, const typename Usual::FragmentA& a,
                                    const typename Usual::FragmentB& b) {
      Usual::multiply(sums, a, b);
      Usual::multiply(sums, a, b);
    }
  };
};

TEST_F(OwnLoop, MayBringItsOwnInstruction) {
  constexpr Index k = 96;
  const DeviceBuffer ones(std::vector(8 * k, bf16(1.0F)));
  auto e = poisoned(64);
  const Kernel kernel{AllTiles{}, Doubling{}, store(row_major(e.data(), 8, 8))};
  ASSERT_EQ(launch(kernel, row_major(ones.data(), 8, k), col_major(ones.data(), k, 8)).message(),
            "");
  EXPECT_THAT(e.to_host(), Each(2.0F * k));
}

#endif

using HostMemory = OnDevice;

TEST_F(HostMemory, IsRefusedByNameWhereTheDeviceCannotReachIt) {
  std::vector<float> floats(64 * 64);
  if (!backend::is_simulator() && !detail::runtime::is_out_of_reach(floats.data(), nullptr)) {
    GTEST_SKIP() << "this device reads pageable memory";
  }
  const std::vector<fp16> halves(64 * 64);
  const auto x = normal<fp16>(64 * 64, 1);
  auto y = poisoned(64 * 64);
  DeviceBuffer<e4m3> codes(64 * 64);
  const auto message = [](const fp16* a, const fp16* b, float* e) {
    const Kernel kernel{Listed{nullptr, 0}, Pipelined<oblong>{}, store(row_major(e, 64, 64))};
    const Status status = launch(kernel, row_major(a, 64, 64), col_major(b, 64, 64));
    EXPECT_EQ(status.code(), StatusCode::invalid_pointer);
    return status.message();
  };
  EXPECT_THAT(message(halves.data(), x.data(), y.data()),
              HasSubstr("A: the pointer is to host memory"));
  EXPECT_THAT(message(x.data(), halves.data(), y.data()),
              HasSubstr("B: the pointer is to host memory"));
  EXPECT_THAT(message(x.data(), x.data(), floats.data()),
              HasSubstr("E: the pointer is to host memory"));
  EXPECT_THAT(
      quantize(row_major(x.data(), 64, 64), scaled(row_major(codes.data(), 64, 64), floats.data()))
          .message(),
      HasSubstr("target's scales: the pointer is to host memory"));
}

}  // namespace
}  // namespace wavetile::test
