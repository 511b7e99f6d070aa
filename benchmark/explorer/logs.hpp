// The sizes that a program has run, as PyTorch's TunableOp, rocBLAS and hipBLASLt record them.
// Their matrices are column-major. Readers throw a FileError.
#pragma once

#include "../harness/size_list.hpp"
#include "yaml.hpp"

namespace wavetile::bench {

inline constexpr const char* fusion_note =
    "a bias or an activation is not carried over, and --op and --ds name a fusion";

bool is_tunable_op_file(std::string_view text);
SizeList read_tunable_op_file(std::string_view text, const std::string& source);

/// Lines of rocblas-bench or hipblaslt-bench, among any others: commands, results or YAML maps.
bool is_bench_log(std::string_view text);
SizeList read_bench_log(std::string_view text, const std::string& source);

/// What those programs take with --yaml.
bool is_bench_yaml(const YamlNode& root);
SizeList read_bench_yaml(const YamlNode& root, const std::string& source);

}  // namespace wavetile::bench
