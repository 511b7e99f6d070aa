// The explorer's commands. Each returns its exit status, or throws. Results go to standard output,
// and all else to standard error.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "../harness/case.hpp"

namespace wavetile {
class Registry;
}

namespace wavetile::bench {

/// An empty field was not given.
struct FusionOptions {
  std::string op;
  std::optional<int> ds;
  std::string math;
  std::string groups;
};

struct ListOptions {
  std::string config;
  std::string arch;
  std::string dtype;
  std::string layout;
};

/// Which problems, on which instances.
struct SweepOptions {
  std::string shapes;
  Size size{};
  std::string dtype;
  std::string layout;
  FusionOptions fusion;
  std::string config;
  std::string filter;
  /// To print the instances that the sweep needs on this architecture, and run nothing.
  std::string needs_on;
};

enum class Format : std::uint8_t { table, csv, json };

struct ProfileOptions : SweepOptions {
  int split_k = 0;
  Format format = Format::table;
  std::string output;
  std::string chart;
};

struct TuneOptions : SweepOptions {
  std::string output;
  bool restarts = false;
};

struct ImportOptions {
  std::vector<std::string> files;
  std::string output;
  std::string arch;
  FusionOptions fusion;
  bool is_forced = false;
};

struct MergeOptions {
  std::string base;
  std::string increment;
  std::string output;
  bool is_forced = false;
};

int list(const ListOptions& options);
int show(const std::string& path);
int import_logic(const ImportOptions& options);
int merge(const MergeOptions& options);
int print_needed_instances(const SweepOptions& options);
int profile(const ProfileOptions& options, const Registry& registry);
int tune(const TuneOptions& options, const Registry& registry);

int run_explorer(int argc, char** argv, const Registry& registry);

}  // namespace wavetile::bench
