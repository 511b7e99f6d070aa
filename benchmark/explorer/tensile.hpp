// Tensile's files: a config says which sizes to tune, and a logic file which solution won each.
// Their matrices are column-major. Readers throw a FileError.
#pragma once

#include "tensile_types.hpp"

namespace wavetile::bench {

struct Solution {
  Shape tile{};
  int threads = 0;
  /// Along m and n only with a matrix instruction, and otherwise 0.
  Shape waves{};
  Shape instruction{};
  int global_split = 1;  ///< As Options::split_k.
  bool has_two_buffers = false;
  bool is_persistent = false;
};

struct ExactSize {
  Size size;
  std::size_t solution;
  double speed;
};

struct Logic : ProblemType {
  std::string arch;
  /// Names the device and the unit of the speeds, which are comparable only where both are the
  /// same.
  std::string device{};
  /// Why it has no sizes, if it has none.
  std::string why_empty{};
  std::vector<Solution> solutions{};
  std::vector<ExactSize> sizes{};
  /// What the file says that a tuning table cannot.
  std::vector<std::string> remarks{};
};

bool is_tensile_config(const YamlNode& root);
SizeList read_tensile_sizes(const YamlNode& root, const std::string& source);
Logic read_logic(const YamlNode& root);

}  // namespace wavetile::bench
