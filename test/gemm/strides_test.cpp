// Every kernel, on the strides that PyTorch hands over.
#include "../support/trial.hpp"

namespace wavetile::test {
namespace {

class Strides : public EachKernel {
 protected:
  /// Moves an input to memory in which its lines start `ld` apart, and which ends with the last.
  void restride(AnyView& view, Values& values, Index ld) {
    if (view.data == nullptr || view.is_broadcast) return;
    view.ld = is_packed(view.type) ? detail::round_up(ld, 4) : ld;
    if (view.ld >= view.line_length()) view.ld = 0;
    Values flat(1, (view.lines() - 1) * view.ld + view.line_length());
    const auto for_each = [&](auto use) {
      for (Index line = 0; line < view.lines(); ++line) {
        for (Index i = 0; i < view.line_length(); ++i)
          use(view.is_row_major() ? values(line, i) : values(i, line), flat(0, line * view.ld + i));
      }
    };
    for_each([](double value, double& stored) { stored = value; });
    for_each([](double& value, double stored) { value = stored; });
    const AnyView shape{nullptr, view.type, Layout::row_major, 1, flat.columns()};
    DeviceMatrix& memory = memories_.emplace_back(shape, Placement{}, false);
    memory.store(flat);
    view.data = memory.view().data;
  }

  void restride_inputs(Trial& trial, Index ld) {
    restride(trial.call.a, trial.a_values, ld);
    restride(trial.call.b, trial.b_values, ld);
    restride(trial.call.a_blocks, trial.a_blocks.values, ld);
    restride(trial.call.b_blocks, trial.b_blocks.values, ld);
    for (std::size_t i = 0; i < trial.ds.size(); ++i)
      restride(trial.call.ds.at(i), trial.d_values[i], ld);
  }

 private:
  std::vector<DeviceMatrix> memories_;
};

// The first extents suit the fast loads. With the second, lines end in the middle of a word.
TEST_P(Strides, InputsMayBeExpandedOrUnfolded) {
  for (const auto [m, n, k, ld] :
       {std::array{32, 48, 160, 0}, {32, 48, 160, 16}, {19, 21, 291, 0}, {19, 21, 131, 1}}) {
    Trial trial(kernel(), {m, n, k, Data::integers});
    restride_inputs(trial, ld);
    EXPECT_TRUE(trial.passes()) << "ld " << ld;
  }
}

TEST_P(Strides, ThatOfASingleLineDoesNotMatter) {
  for (const auto [m, n, k] : {std::array{1, 24, 64}, {24, 1, 64}, {24, 24, 1}}) {
    Trial trial(kernel(), {m, n, k, Data::integers});
    const Policy usual = trial.info().policy;
    Call& call = trial.call;
    for (AnyView* view : {&call.a, &call.b, &call.e, &call.a_blocks, &call.b_blocks}) {
      if (view->lines() == 1) view->ld = m % 2;
    }
    for (AnyView& d : call.ds) {
      if (d.lines() == 1) d.ld = m % 2;
    }
    EXPECT_TRUE(trial.passes());
    EXPECT_EQ(trial.info().policy, usual);
  }
}

WAVETILE_FOR_KERNELS(Strides, true);

}  // namespace
}  // namespace wavetile::test
