// The problem sizes in test/data/shapes, whose README says where they are from.
#pragma once

#include <algorithm>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>
#include <wavetile/problem/views.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile::test {

/// A batch of dense problems. E is column-major.
struct Workload {
  std::string name;
  Index m = 0;
  Index n = 0;
  Index k = 0;
  Index batch = 1;
  Layout a_layout = Layout::col_major;
  Layout b_layout = Layout::col_major;
  std::string dtype;  ///< fp32, fp16, bf16 or fp8.
};

inline std::ostream& operator<<(std::ostream& out, const Workload& row) { return out << row.name; }

/// `file` is resnet50, bert or llm.
inline std::vector<Workload> workloads(const std::string& file) {
  std::ifstream lines(WAVETILE_TEST_DATA "/shapes/" + file + ".csv");
  std::string line;
  if (!std::getline(lines, line)) throw std::runtime_error("cannot read the shapes of " + file);
  std::vector<Workload> all;
  while (std::getline(lines, line)) {
    std::ranges::replace(line, ',', ' ');
    std::istringstream fields(line);
    Workload& row = all.emplace_back();
    char transposes_a = 0;
    char transposes_b = 0;
    fields >> row.name >> row.m >> row.n >> row.k >> row.batch >> transposes_a >> transposes_b >>
        row.dtype;
    if (!fields) throw std::runtime_error(detail::concat(file, " has a bad row: ", line));
    if (transposes_a == 'T') row.a_layout = Layout::row_major;
    if (transposes_b == 'T') row.b_layout = Layout::row_major;
  }
  return all;
}

}  // namespace wavetile::test
