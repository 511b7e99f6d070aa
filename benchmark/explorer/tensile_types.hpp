// The problem type of a Tensile file, as a signature.
#pragma once

#include "../harness/size_list.hpp"
#include "yaml.hpp"

namespace wavetile::bench {

struct ProblemType {
  /// Empty, with a reason, if Wavetile lacks it.
  std::optional<Signature> signature{};
  std::string unsupported{};
  /// What became of a narrow E, or nothing.
  std::string widened{};
};

/// hipBLASLt numbers its types otherwise than rocBLAS. `is_hipblaslt` says that the file's form
/// shows it to be that library's.
ProblemType read_problem_type(const YamlNode& map, std::string_view arch, bool is_hipblaslt);

}  // namespace wavetile::bench
