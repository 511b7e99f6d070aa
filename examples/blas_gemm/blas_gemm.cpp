// BLAS's HGEMM and DGEMM, C = alpha op(A) op(B) + beta C, whose transposes are known only at run
// time.
#include <exception>
#include <iostream>
#include <stdexcept>
#include <vector>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

namespace {

// All matrices are stored column by column, so a transposed one is a row-major view.
template <class T>
wt::Status xgemm(char trans_a, char trans_b, int m, int n, int k, double alpha, const T* a, int lda,
                 const T* b, int ldb, double beta, T* c, int ldc) {
  const auto layout = [](char trans) {
    return trans == 'N' || trans == 'n' ? wt::Layout::col_major : wt::Layout::row_major;
  };
  const auto result = wt::col_major(c, m, n, ldc);
  return wt::gemm(wt::matrix(a, m, k, lda, layout(trans_a)),
                  wt::matrix(b, k, n, ldb, layout(trans_b)), result,
                  wt::fuse(wt::Linear{alpha, beta}, result));
}

constexpr int m = 48;
constexpr int n = 40;
constexpr int k = 56;
constexpr int ld = 64;
constexpr double alpha = 2;
constexpr double beta = -1;

// Their products are exact in fp16.
template <class T>
std::vector<T> small_integers(int period) {
  std::vector<T> values(ld * ld);
  for (int i = 0; i < ld * ld; ++i) values[i] = T(static_cast<float>(i % period % 5 - 2));
  return values;
}

template <class T>
bool is_right(char trans_a, char trans_b) {
  const std::vector a = small_integers<T>(7);
  const std::vector b = small_integers<T>(11);
  const std::vector c = small_integers<T>(13);
  const wt::DeviceBuffer device_a(a);
  const wt::DeviceBuffer device_b(b);
  wt::DeviceBuffer device_c(c);
  const wt::Status status = xgemm<T>(trans_a, trans_b, m, n, k, alpha, device_a.data(), ld,
                                     device_b.data(), ld, beta, device_c.data(), ld);
  if (!status.ok()) throw std::runtime_error(status.message());

  const std::vector result = device_c.to_host();
  for (int j = 0; j < n; ++j) {
    for (int i = 0; i < m; ++i) {
      double sum = 0;
      for (int l = 0; l < k; ++l) {
        sum += a[trans_a == 'N' ? i + l * ld : l + i * ld] *
               b[trans_b == 'N' ? l + j * ld : j + l * ld];
      }
      if (result[i + j * ld] != alpha * sum + beta * c[i + j * ld]) return false;
    }
  }
  return true;
}

}  // namespace

int main() try {
  bool are_all_right = true;
  for (const char* transposes : {"NN", "NT", "TN", "TT"}) {
    const bool matches = is_right<wt::fp16>(transposes[0], transposes[1]) &&
                         is_right<double>(transposes[0], transposes[1]);
    std::cout << transposes << (matches ? " matches" : " differs from") << " the host's loop\n";
    are_all_right = are_all_right && matches;
  }
  return are_all_right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
