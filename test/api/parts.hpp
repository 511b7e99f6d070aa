// What the tests of users' own parts share.
#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <vector>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

#include "../support/backend.hpp"

namespace wavetile::test {

class OnDevice : public testing::Test {
 protected:
  void SetUp() override {
    if (!backend::arch()) GTEST_SKIP() << "no GPU";
  }
};

template <class T>
std::vector<T> normal_values(Index count, unsigned seed, float sigma = 1) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> draw(0, sigma);
  std::vector<T> values(count);
  for (T& value : values) value = T(draw(generator));
  return values;
}

template <class T>
DeviceBuffer<T> normal(Index count, unsigned seed, float sigma = 1) {
  return DeviceBuffer<T>(normal_values<T>(count, seed, sigma));
}

inline DeviceBuffer<float> poisoned(Index count) {
  return DeviceBuffer(std::vector<float>(count, NAN));
}

/// What is wrong with a call and its result, or nothing.
template <class... Arguments>
std::string fault_of(const Status& status, const Arguments&... arguments) {
  if (!status.ok()) return status.message();
  const reference::Verdict verdict = reference::verify(arguments...);
  return verdict.ok() ? "" : verdict.message();
}

struct Size {
  Index m;
  Index n;
  Index k;
};

inline std::ostream& operator<<(std::ostream& out, const Size& size) {
  return out << size.m << " x " << size.n << " x " << size.k;
}

}  // namespace wavetile::test
