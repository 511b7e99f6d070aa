// How gfx9 kernels take a `pointer_batch`: each tile moves the stand-ins to its own matrices. One
// launch takes the matrices whose addresses all suit the wide loads, and a second the others.
#pragma once

#include <cstdint>
#include <wavetile/problem/stand_ins.hpp>
#include <wavetile/runtime/wave.hpp>
#include <wavetile/tile_order/all_tiles.hpp>

namespace wavetile::detail {

/// All lanes of a wave must make the same calls.
template <int Count>
struct PointedTiles : AllTiles {
  StandIns<Count> stand_ins;

  [[nodiscard]] constexpr PointedTiles transposed() const { return *this; }

  [[nodiscard]] WAVETILE_DEVICE Work work(const Tiling& tiling, std::uint32_t job) const {
    return if_own(AllTiles::work(tiling, job));
  }

  /// Nothing, if it is the other launch's.
  [[nodiscard]] WAVETILE_DEVICE Work if_own(Work work) const {
    std::uintptr_t low_bits = 0;
    WAVETILE_UNROLL
    for (int number = 0; number < Count; ++number) low_bits |= address_of(number, work.batch) % 4;
    if ((low_bits != 0) != stand_ins.are_unaligned) work.rows = {0, 0};
    return work;
  }

  template <class Problem>
  [[nodiscard]] WAVETILE_DEVICE Problem relocated(Problem problem, std::uint32_t batch) const {
    move_operand(problem.a, batch);
    move_operand(problem.b, batch);
    static_for<Problem::d_count>([&](auto d) WAVETILE_INLINE_LAMBDA {
      move(get<decltype(d)::value>(problem.ds).data, batch);
    });
    static_for<Problem::output_count>([&](auto e) WAVETILE_INLINE_LAMBDA {
      using E = OutputAt<Problem, decltype(e)::value>;
      E& output = get<decltype(e)::value>(problem.outputs);
      move(output.data, batch);
      if constexpr (E::block > 0) move(output.scales.data, batch, bytes_of<typename E::Scale>);
    });
    return problem;
  }

 private:
  [[nodiscard]] WAVETILE_DEVICE std::uintptr_t address_of(int number, std::uint32_t batch) const {
    const auto [array, stride_bytes] = stand_ins.each[number];
    if (array == nullptr) return 0;
    const void* const entry = static_cast<const void*>(array + (stride_bytes == 0 ? 0 : batch));
    return Wave::uniform(Wave::load<std::uintptr_t>(entry));
  }

  template <class Operand>
  WAVETILE_DEVICE void move_operand(Operand& operand, std::uint32_t batch) const {
    if constexpr (branches_of<Operand> > 1) {
      move_operand(operand.gate, batch);
      move_operand(operand.up, batch);
    } else {
      move(operand.data, batch);
      if constexpr (Operand::scaling != Scaling::none)
        move(operand.scales.data, batch, bytes_of<ScaleOf<Operand::scaling>>);
      if constexpr (has_zeros(Operand::scaling))
        move(operand.zeros.data, batch, bytes_of<ScaleOf<zeros_of(Operand::scaling)>>);
    }
  }

  /// The kernel will still add the stand-in's stride. Other pointers stay as they are.
  template <class T>
  WAVETILE_DEVICE void move(T*& pointer, std::uint32_t batch, int size = bytes_of<T>) const {
    constexpr int shift = StandIns<Count>::number_shift;
    const auto address = reinterpret_cast<std::uintptr_t>(pointer);
    std::uintptr_t distance = 0;
    WAVETILE_UNROLL
    for (int number = 0; number < Count; ++number) {
      const std::uintptr_t stand_in = (std::uintptr_t{1} + number) << shift;
      const std::uintptr_t own = address_of(number, batch) - stand_in -
                                 stand_ins.misalignment(size) -
                                 batch * stand_ins.each[number].stride_bytes;
      distance = address >> shift == stand_in >> shift ? own : distance;
    }
    // From the old pointer, so that the compiler still knows that it is to global memory.
    auto* const bytes = static_cast<char*>(const_cast<void*>(static_cast<const void*>(pointer)));
    void* const moved = bytes + static_cast<Index>(distance);
    pointer = static_cast<T*>(moved);
  }
};

template <class Order>
inline constexpr bool has_stand_ins = requires(Order order) { order.stand_ins; };

/// The problem as the works of one matrix see it.
template <class Problem>
WAVETILE_DEVICE decltype(auto) problem_of(const Problem& problem,
                                          [[maybe_unused]] const Work& work) {
  if constexpr (has_stand_ins<typename Problem::Order>) {
    return problem.order.relocated(problem, work.batch);
  } else {
    return problem;
  }
}

}  // namespace wavetile::detail
