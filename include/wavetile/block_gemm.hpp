// The main loop, for use inside a kernel of one's own.
#pragma once

#include <wavetile/prerequisites.hpp>
// That comes first, so that its error is the only one.
#include <type_traits>
#include <wavetile/dispatch/choices.hpp>
#include <wavetile/tile_order/all_tiles.hpp>

#if WAVETILE_CUDA
#include <wavetile/sm90/block.hpp>
#else
#include <wavetile/gfx9/block.hpp>
#endif

namespace wavetile {
namespace detail {

#if WAVETILE_CUDA
namespace backend = sm90;
#else
namespace backend = gfx9;
#endif

using backend::Workgroup;

}  // namespace detail

/// The threads of a workgroup that uses BlockGemm, on every target.
inline constexpr int workgroup_threads = detail::Workgroup::threads;

/// The workgroup's LDS, or shared memory, as one uninitialised struct. A kernel asks once.
template <class Memory>
WAVETILE_DEVICE Memory& workgroup_memory() {
  return detail::Workgroup::memory<Memory>();
}

/// Launches a kernel that asks for `Memory`. Asynchronous on the stream.
template <class Memory, class... Parameters>
[[nodiscard]] Status launch_workgroups(
    void (*kernel)(Parameters...), Index workgroups, Stream stream,
    const std::type_identity_t<Parameters>&... arguments) noexcept {
  // A grid holds fewer than 2^32 threads.
  if (workgroups < 0 || workgroups >= Index{1} << 24) {
    return detail::failure(StatusCode::too_large, "launch_workgroups: ", workgroups,
                           " must be from 0 to 2^24 - 1");
  }
  if (workgroups == 0) return {};
  detail::Device device;
  if (Status status = detail::find_device(device); !status.ok()) return status;
  return detail::runtime::status_of(
      detail::Workgroup::launch<Memory>(kernel, static_cast<unsigned>(workgroups), stream,
                                        arguments...),
      "launch_workgroups");
}

/// A tile in LDS. One BlockGemm stores it, and the next takes it as its A.
template <class T, int Rows, int Columns>
struct alignas(detail::vector_bytes) SharedMatrix {
  using Element = T;
  /// The padding spreads a column over the banks.
  static constexpr int ld = Columns + detail::vector_bytes / detail::bytes_of<T>;

  T values[Rows * ld];
  /// How much of it exists. The rest holds zeros.
  int rows;
  int columns;
};

namespace detail {

template <class T, int Ld>
struct SharedRows {
  using Element = T;
  using Row = int;
  using Depth = int;
  static constexpr bool lies_in_lds = true;

  const T* values;

  WAVETILE_DEVICE static Row row(Index index, Index /*batch*/) {
    return static_cast<int>(index) * Ld;
  }
  WAVETILE_DEVICE static Depth depth(Index k) { return static_cast<int>(k); }
  [[nodiscard]] WAVETILE_DEVICE const T* address(Row row, Depth k) const {
    return values + row + k;
  }
};

/// An argument of `multiply`, as `rows` by `k`. `IsB` ones come as K by rows.
template <class View, bool IsB>
struct BlockOperand {
  static constexpr bool is_valid = false;
};

template <class T, Layout L, bool IsB>
struct BlockOperand<MatrixView<T, L>, IsB> {
  using Type =
      Operand<std::remove_const_t<T>, (L == Layout::row_major) != IsB ? Major::k : Major::mn>;
  static constexpr bool is_valid = true;

  WAVETILE_DEVICE static Type of(const MatrixView<T, L>& view, std::uint32_t batch) {
    return {view.data + offset_in(view.batch, batch), view.ld};
  }
  WAVETILE_DEVICE static Index rows(const MatrixView<T, L>& view) {
    return IsB ? view.columns : view.rows;
  }
  WAVETILE_DEVICE static Index k(const MatrixView<T, L>& view) {
    return IsB ? view.rows : view.columns;
  }
};

template <class T, int Rows, int Columns>
struct BlockOperand<SharedMatrix<T, Rows, Columns>, false> {
  using Matrix = SharedMatrix<T, Rows, Columns>;
  using Type = Gathered<SharedRows<T, Matrix::ld>>;
  static constexpr bool is_valid = true;

  WAVETILE_DEVICE static Type of(const Matrix& matrix, std::uint32_t /*batch*/) {
    return {{matrix.values}, 0};
  }
  WAVETILE_DEVICE static Index rows(const Matrix& matrix) { return Workgroup::load(&matrix.rows); }
  WAVETILE_DEVICE static Index k(const Matrix& matrix) { return Workgroup::load(&matrix.columns); }
};

/// Its two consumers share every tile on Hopper.
constexpr Policy block_policy(Policy policy) {
  policy.persistent = false;
  return policy;
}

}  // namespace detail

/// A workgroup multiplies tiles of `P.tile`. `B` is the type of a row_major or col_major view, and
/// `A` that or a SharedMatrix. All threads of the workgroup must make the same calls, except of
/// `for_each`.
template <Policy P, class A, class B>
class BlockGemm {
  using OfA = detail::BlockOperand<std::remove_const_t<A>, false>;
  using OfB = detail::BlockOperand<std::remove_const_t<B>, true>;
  static constexpr bool are_operands = OfA::is_valid && OfB::is_valid;
  static_assert(are_operands,
                "wavetile: a BlockGemm's A and B are row_major or col_major views, and A may be a "
                "SharedMatrix");
  using Problem =
      detail::Problem<AllTiles, typename OfA::Type, typename OfB::Type, detail::Tuple<>>;
  static constexpr bool has_plain_types =
      std::is_same_v<typename A::Element, typename B::Element> &&
      detail::is_wide(detail::element_type_of<typename A::Element>) && P.math == Math::precise;
  static_assert(has_plain_types,
                "wavetile: a BlockGemm multiplies two of fp16, bf16 or float, in precise math");
  static constexpr bool has_tile = P.tile.m > 0 && P.tile.n > 0;
  static_assert(has_tile, "wavetile: a BlockGemm's policy must give tile.m and tile.n");

  using Choice = detail::Explicit<detail::block_policy(P), Layout::row_major>;
  static constexpr std::uint32_t broken =
      Choice::resolve(detail::backend::block_arch, Problem::traits).broken.number;
  static_assert(std::is_empty_v<detail::RequireValidPolicy<broken>>);
  using Block = detail::backend::Block<Choice, Problem>;

 public:
  static constexpr int tile_m = P.tile.m;
  static constexpr int tile_n = P.tile.n;

  /// What `multiply` needs of LDS while it runs.
  using Stages = typename Block::Stages;

  /// One tile of a product, in the registers of all threads. It starts as zeros.
  class Sums {
   public:
    /// The tile whose corner is there, in matrix `batch` of any batched views.
    WAVETILE_DEVICE Sums(Index row, Index column, std::uint32_t batch = 0)
        : work_{batch, row, column, {0, 0}, {0, 0}, {0, 0}, Work::no_slot} {}

    /// Calls `visit(row, column, sum)` for this thread's sums within the last product's extents. It
    /// may change `sum`, which is a `float&`.
    template <class Visit>
    WAVETILE_DEVICE void for_each(Visit visit) {
      Block::update(values_, [&](int row, int column, float sum) WAVETILE_INLINE_LAMBDA {
        if (row < rows() && column < columns()) visit(work_.row + row, work_.column + column, sum);
        return sum;
      });
    }

    /// Rounds the tile into LDS, where all threads can then read it.
    template <class T>
    WAVETILE_DEVICE void store(SharedMatrix<T, tile_m, tile_n>& matrix) {
      using detail::Workgroup;
      Block::update(values_, [&](int row, int column, float sum) WAVETILE_INLINE_LAMBDA {
        Workgroup::store(&matrix.values[row * matrix.ld + column],
                         T(row < rows() && column < columns() ? sum : 0.0F));
        return sum;
      });
      if (threadIdx.x == 0) {
        Workgroup::store(&matrix.rows, rows());
        Workgroup::store(&matrix.columns, columns());
      }
      Workgroup::barrier();
    }

   private:
    friend BlockGemm;

    WAVETILE_DEVICE static int within(Index first, Index end, int most) {
      return first < 0 || first >= end ? 0
                                       : static_cast<int>(detail::min<Index>(end - first, most));
    }
    [[nodiscard]] WAVETILE_DEVICE int rows() const {
      return within(work_.row, work_.rows.end, tile_m);
    }
    [[nodiscard]] WAVETILE_DEVICE int columns() const {
      return within(work_.column, work_.columns.end, tile_n);
    }

    Work work_;
    typename Block::Accumulators values_{};
  };

  /// Adds that tile of A B to `sums`. If A's columns are not as many as B's rows, they become NaN.
  WAVETILE_DEVICE static void multiply(Stages& stages, const A& a, const B& b, Sums& sums) {
    Work& work = sums.work_;
    work.rows.end = OfA::rows(a);
    work.columns.end = OfB::rows(b);
    work.depth.end = OfB::k(b);
    if (OfA::k(a) != work.depth.end) {
      Block::update(sums.values_, [](int /*row*/, int /*column*/, float /*sum*/) {
        return detail::bit_cast<float>(detail::float_nan_bits);
      });
    } else if (sums.rows() > 0 && sums.columns() > 0 && work.depth.end > 0) {
      Block::multiply(stages, OfA::of(a, work.batch), OfB::of(b, work.batch), work, sums.values_);
      return;
    }
    // Either way all threads are done with A and B, which may then be overwritten.
    detail::Workgroup::barrier();
  }
};

}  // namespace wavetile
