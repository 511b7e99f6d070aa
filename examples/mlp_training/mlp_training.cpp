// The forward and backward pass of y = Gelu(x W1 + bias) W2, in six GEMMs and no kernel of its own.
#include <exception>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

namespace {

/// A row-major matrix, which starts out random.
template <class T = wt::bf16>
class Tensor {
 public:
  Tensor(wt::Index rows, wt::Index columns, float deviation = 1) : rows_(rows), columns_(columns) {
    static unsigned seed = 0;
    std::mt19937 generator(++seed);
    std::normal_distribution<float> distribution(0, deviation);
    std::vector<T> values(rows * columns);
    for (T& value : values) value = T(distribution(generator));
    memory_ = wt::DeviceBuffer(values);
  }

  T* data() { return memory_.data(); }
  auto view() { return wt::row_major(data(), rows_, columns_); }
  auto transposed() { return wt::transposed(view()); }

 private:
  wt::Index rows_;
  wt::Index columns_;
  wt::DeviceBuffer<T> memory_;
};

template <class... Arguments>
void verified_gemm(const std::string& name, const Arguments&... arguments) {
  const wt::Status status = wt::gemm(arguments...);
  if (!status.ok()) throw std::runtime_error(name + ": " + status.message());
  const wt::reference::Verdict verdict = wt::reference::verify(arguments...);
  if (!verdict.ok()) throw std::runtime_error(name + ": " + verdict.message());
  std::cout << name << ": " << verdict.message() << '\n';
}

}  // namespace

int main() try {
  constexpr wt::Index tokens = 100;
  constexpr wt::Index hidden = 64;
  constexpr wt::Index inner = 160;
  Tensor x(tokens, hidden);
  Tensor w1(hidden, inner, 0.12F);
  Tensor bias(1, inner);
  Tensor w2(inner, hidden, 0.08F);

  // The backward pass needs z, the input of the activation, so one GEMM stores both h and z.
  Tensor h(tokens, inner);
  Tensor z(tokens, inner);
  Tensor y(tokens, hidden);
  verified_gemm("h and z", x.view(), w1.view(), wt::outputs(h.view(), z.view()),
                wt::fuse(wt::KeepInput{wt::Gelu{}}, wt::per_column(bias.data())));
  verified_gemm("y", h.view(), w2.view(), y.view());

  // The bias's gradient is the sum of dz over the tokens, taken before dz is rounded.
  Tensor dy(tokens, hidden);
  Tensor dz(tokens, inner);
  Tensor<float> dbias(1, inner);
  Tensor dx(tokens, hidden);
  verified_gemm("dz and dbias", dy.view(), w2.transposed(),
                wt::outputs(dz.view(), wt::column_sums(dbias.data())),
                wt::fuse(wt::GeluGradient{}, z.view()));
  verified_gemm("dx", dz.view(), w1.transposed(), dx.view());

  Tensor<float> dw1(hidden, inner);
  Tensor<float> dw2(inner, hidden);
  verified_gemm("dW1", x.transposed(), dz.view(), dw1.view());
  verified_gemm("dW2", h.transposed(), dy.view(), dw2.view());
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
