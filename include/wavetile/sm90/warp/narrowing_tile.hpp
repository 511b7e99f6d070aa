// How a consumer multiplies one stage of a tile whose width is known only at run time.
//
// wgmma's width is part of the instruction, and a kernel for each would take minutes to compile. So
// a K step jumps to the instructions of its width, which use the first of the tile's sums. The jump
// is within one statement of assembly, since nvcc's time goes by statements and their operands.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/sm90/warp/config.hpp>
#include <wavetile/sm90/warp/wgmma.hpp>
#include <wavetile/sm90/warp/widen.hpp>

namespace wavetile::detail::sm90 {

// clang-format off
#define WAVETILE_WIDTHS(F, ...) \
  F(16, __VA_ARGS__) F(24, __VA_ARGS__) F(32, __VA_ARGS__) F(40, __VA_ARGS__) F(48, __VA_ARGS__) \
  F(56, __VA_ARGS__) F(64, __VA_ARGS__) F(72, __VA_ARGS__) F(80, __VA_ARGS__) F(88, __VA_ARGS__) \
  F(96, __VA_ARGS__) F(104, __VA_ARGS__) F(112, __VA_ARGS__) F(120, __VA_ARGS__) \
  F(128, __VA_ARGS__) F(136, __VA_ARGS__) F(144, __VA_ARGS__) F(152, __VA_ARGS__) \
  F(160, __VA_ARGS__) F(168, __VA_ARGS__) F(176, __VA_ARGS__) F(184, __VA_ARGS__) \
  F(192, __VA_ARGS__) F(200, __VA_ARGS__) F(208, __VA_ARGS__) F(216, __VA_ARGS__) \
  F(224, __VA_ARGS__) F(232, __VA_ARGS__) F(240, __VA_ARGS__) F(248, __VA_ARGS__) F(256, __VA_ARGS__)
#define WAVETILE_LABEL(WIDTH, ...) ", width" #WIDTH
#define WAVETILE_QUARTER(WIDTH, TYPE)                                                          \
  "wgmma.mma_async.sync.aligned.m64n" #WIDTH "k16.f32." #TYPE "." #TYPE                        \
  " {%0" WAVETILE_REGISTERS_##WIDTH(WAVETILE_NAME) "}, a, b, 1, 1, 1, %133, %134;"             \
  " add.s64 a, a, %131; add.s64 b, b, %132;\n"
#define WAVETILE_CASE(WIDTH, TYPE)                                                             \
  "width" #WIDTH ": wgmma.fence.sync.aligned;\n"                                               \
  WAVETILE_QUARTER(WIDTH, TYPE) WAVETILE_QUARTER(WIDTH, TYPE)                                  \
  WAVETILE_QUARTER(WIDTH, TYPE) WAVETILE_QUARTER(WIDTH, TYPE)                                  \
  "wgmma.commit_group.sync.aligned; bra.uni done;\n"
#define WAVETILE_STEP(T, TYPE)                                                                 \
  if constexpr (std::is_same_v<Element, T>)                                                    \
    asm volatile("{.reg .b64 a, b; mov.b64 a, %128; mov.b64 b, %129;\n"                        \
                 "widths: .branchtargets width8" WAVETILE_WIDTHS(WAVETILE_LABEL, ) ";\n"       \
                 "brx.idx.uni %130, widths;\n"                                                 \
                 WAVETILE_CASE(8, TYPE) WAVETILE_WIDTHS(WAVETILE_CASE, TYPE) "done:}"          \
                 : "+f"(d[0]) WAVETILE_REGISTERS_256(WAVETILE_BIND)                            \
                 : "l"(a), "l"(b), "r"(width_number), "n"(step_of<MajorA>), "n"(step_of<MajorB>), \
                   "n"(int{MajorA == Major::mn}), "n"(int{MajorB == Major::mn})                \
                 : "memory");

/// How far a descriptor moves for 16 of K: along a line of 128 bytes, or down 16 of them.
template <Major M>
inline constexpr int step_of = M == Major::k ? 2 : 128;

/// Starts d += a b over 64 of K and the first 8 (`width_number` + 1) columns, as one group.
template <class Element, Major MajorA, Major MajorB>
WAVETILE_DEVICE void start_narrowed_step(Array<float, 128>& d, std::uint64_t a, std::uint64_t b,
                                         std::uint32_t width_number) {
  WAVETILE_STEP(fp16, f16)
  WAVETILE_STEP(bf16, bf16)
}

#define WAVETILE_QUARTER_OF(WIDTH, TYPE, A)                                                    \
  "wgmma.mma_async.sync.aligned.m64n" #WIDTH "k16.f32." #TYPE "." #TYPE                        \
  " {%0" WAVETILE_REGISTERS_##WIDTH(WAVETILE_NAME) "}, " A ", b, 1, 1, 1, %147;"               \
  " add.s64 b, b, %146;\n"
#define WAVETILE_WIDENED_CASE(WIDTH, TYPE)                                                     \
  "width" #WIDTH ": wgmma.fence.sync.aligned;\n"                                               \
  WAVETILE_QUARTER_OF(WIDTH, TYPE, "{%128, %129, %130, %131}")                                 \
  WAVETILE_QUARTER_OF(WIDTH, TYPE, "{%132, %133, %134, %135}")                                 \
  WAVETILE_QUARTER_OF(WIDTH, TYPE, "{%136, %137, %138, %139}")                                 \
  WAVETILE_QUARTER_OF(WIDTH, TYPE, "{%140, %141, %142, %143}")                                 \
  "wgmma.commit_group.sync.aligned; bra.uni done;\n"
#define WAVETILE_FOUR(A) "r"((A)[0]), "r"((A)[1]), "r"((A)[2]), "r"((A)[3])
#define WAVETILE_WIDENED_STEP(T, TYPE)                                                         \
  if constexpr (std::is_same_v<Element, T>)                                                    \
    asm volatile("{.reg .b64 b; mov.b64 b, %144;\n"                                            \
                 "widths: .branchtargets width8" WAVETILE_WIDTHS(WAVETILE_LABEL, ) ";\n"       \
                 "brx.idx.uni %145, widths;\n"                                                 \
                 WAVETILE_WIDENED_CASE(8, TYPE) WAVETILE_WIDTHS(WAVETILE_WIDENED_CASE, TYPE)   \
                 "done:}"                                                                      \
                 : "+f"(d[0]) WAVETILE_REGISTERS_256(WAVETILE_BIND)                            \
                 : WAVETILE_FOUR(a[0]), WAVETILE_FOUR(a[1]), WAVETILE_FOUR(a[2]),              \
                   WAVETILE_FOUR(a[3]), "l"(b), "r"(width_number), "n"(step_of<MajorB>),       \
                   "n"(int{MajorB == Major::mn})                                               \
                 : "memory");

/// The same with A in registers.
template <class Element, Major MajorB>
WAVETILE_DEVICE void start_narrowed_step(Array<float, 128>& d, const Array<RegistersOfA, 4>& a,
                                         std::uint64_t b, std::uint32_t width_number) {
  WAVETILE_WIDENED_STEP(fp16, f16)
  WAVETILE_WIDENED_STEP(bf16, bf16)
}
// clang-format on

#undef WAVETILE_WIDENED_STEP
#undef WAVETILE_FOUR
#undef WAVETILE_WIDENED_CASE
#undef WAVETILE_QUARTER_OF
#undef WAVETILE_STEP
#undef WAVETILE_CASE
#undef WAVETILE_QUARTER
#undef WAVETILE_LABEL
#undef WAVETILE_WIDTHS

template <class C>
class NarrowingTile {
  using A = typename C::A;
  static_assert(C::tile_k == 64 && C::row_blocks == 1);

 public:
  static constexpr bool releases_late = true;
  static constexpr bool has_plain_reads = false;
  struct Memory {};

  WAVETILE_DEVICE NarrowingTile(const Stages<C>& stages, const StageScales<C>& /*scales*/,
                                Memory& /*memory*/, int consumer, int /*warp*/)
      : a_(stages.storage, C::first_row_of(consumer)), b_(stages.storage + C::TileA::bytes, 0) {}

  WAVETILE_DEVICE void narrow_to(int width) {
    width_number_ = kept(width / 8 - 1);
    stride_ = kept(Stages<C>::stride(width) / 16);
    a_.keep();
    b_.keep();
  }

  template <class Release, class Acquire>
  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums, std::uint32_t slot, Release release,
                                Acquire acquire) const {
    start_narrowed_step<typename A::Element, A::major, C::B::major>(
        sums[0], a_.at(slot, 0, 0, stride_), b_.at(slot, 0, 0, stride_), width_number_);
    wgmma_wait<1>();
    release();
    acquire();
  }

  WAVETILE_DEVICE static void finish(typename C::Accumulators& sums) {
    wgmma_wait<0>();
    pin(sums[0]);
  }

 private:
  Descriptor<A::major, typename C::TileA> a_;
  Descriptor<C::B::major, typename C::TileB> b_;
  std::uint32_t width_number_ = 0;
  std::uint32_t stride_ = 0;
};

/// The same for narrow weights. A consumer widens a step while the other's is multiplied.
template <class C>
class NarrowingWideningTile {
  using Wide = typename C::B::Element;
  static_assert(C::tile_k == 64 && C::row_blocks == 1);

 public:
  static constexpr bool releases_late = true;
  static constexpr bool has_plain_reads = true;
  struct Memory {};

  WAVETILE_DEVICE NarrowingWideningTile(const Stages<C>& stages, const StageScales<C>& scales,
                                        Memory& /*memory*/, int consumer, int warp)
      : stages_(stages),
        scales_(scales),
        b_(stages.storage + C::TileA::bytes, 0),
        row_(C::first_row_of(consumer) + warp * rows_per_warp) {}

  WAVETILE_DEVICE void narrow_to(int width) {
    width_number_ = kept(width / 8 - 1);
    stride_ = kept(Stages<C>::stride(width) / 16);
    b_.keep();
  }

  template <class Release, class Acquire>
  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums, std::uint32_t slot, Release release,
                                Acquire acquire) {
    const auto& tile =
        *reinterpret_cast<const typename C::TileA*>(stages_.storage + slot * stride_ * 16);
    Array<NarrowRows<C>, 4> narrow;
    WAVETILE_UNROLL
    for (int i = 0; i < 4; ++i) narrow[i] = {tile, scales_, slot, row_, 16 * i};
    wgmma_wait<0>();
    // Across the jump, ptxas does not see that the last step was still reading its registers. A
    // branch that it cannot remove keeps all else out of those until now.
    if (stride_ != 0) {
      WAVETILE_UNROLL
      for (int i = 0; i < 4; ++i) multiplied_[i] = narrow[i].widened();
      WAVETILE_UNROLL
      for (int i = 0; i < 4; ++i) pin(multiplied_[i]);
    }
    start_narrowed_step<Wide, C::B::major>(sums[0], multiplied_, b_.at(slot, 0, 0, stride_),
                                           width_number_);
    release();
    acquire();
  }

  WAVETILE_DEVICE static void finish(typename C::Accumulators& sums) {
    wgmma_wait<0>();
    pin(sums[0]);
  }

 private:
  const Stages<C>& stages_;
  const StageScales<C>& scales_;
  Descriptor<C::B::major, typename C::TileB> b_;
  int row_;
  Array<RegistersOfA, 4> multiplied_{};
  std::uint32_t width_number_ = 0;
  std::uint32_t stride_ = 0;
};

}  // namespace wavetile::detail::sm90
