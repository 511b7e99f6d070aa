// The explorer's command line.
#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "commands.hpp"

namespace wavetile::bench {
namespace {

constexpr const char* arch_help = "gfx906, gfx908, gfx90a, gfx942, gfx950 or sm_90a";
constexpr const char* dtype_help = "As in fp16 (the default), bf16, fp32, fp8, fp8-bf16 or mxfp4";
constexpr const char* sizes_help =
    "A CSV file of sizes, a log of TunableOp, rocBLAS or hipBLASLt, a Tensile config or logic "
    "file, or a tuning table";
constexpr const char* layout_help =
    "r or c for A, B and E, as in rcr (the default), then any letters for Ds";

void add_fusion(CLI::App& command, FusionOptions& fusion) {
  command.add_option("--op", fusion.op,
                     "MultiDAdd, MultiDMultiply, Relu, Gelu, FastGelu, Silu, GeluGradient, Linear, "
                     "SwiGlu or GeGlu");
  command.add_option("--ds", fusion.ds, "The number of D tensors")
      ->check(CLI::Range(0, detail::max_ds));
  command.add_option("--math", fusion.math,
                     "precise, fast_accumulate, tf32, split_bf16 or flush_subnormals");
}

void add_sweep(CLI::App& command, SweepOptions& sweep) {
  CLI::Option* const shapes = command.add_option("sizes,--shapes", sweep.shapes, sizes_help);
  CLI::Option* const m =
      command.add_option("-m,--m", sweep.size.m, "The rows of E, for one problem")
          ->excludes(shapes);
  CLI::Option* const n = command.add_option("-n,--n", sweep.size.n, "The columns of E")->needs(m);
  CLI::Option* const k = command.add_option("-k,--k", sweep.size.k, "The columns of A")->needs(m);
  m->needs(n, k);
  command.add_option("--batch", sweep.size.batch, "The number of matrices")->needs(m);
  command.add_option("--dtype", sweep.dtype,
                     std::string(dtype_help) + ". Of a file, it picks those rows");
  command.add_option("--layout", sweep.layout,
                     std::string(layout_help) + ". Of a file, it picks those rows");
  add_fusion(command, sweep.fusion);
  command.add_option(
      "--groups", sweep.fusion.groups,
      "rows, columns or depth: the batch is then a number of groups that cut this extent");
  CLI::Option* const config =
      command.add_option("--config", sweep.config, "Only the policies of this config");
  command.add_option("--filter", sweep.filter, "Only the instances whose name has this text");
  command
      .add_option(
          "--needs-on", sweep.needs_on,
          "Run nothing, and list the config's instances that this would need on an architecture")
      ->needs(config);
  command.callback([=] {
    if (shapes->empty() && m->empty())
      throw CLI::RequiredError("A file of sizes, or -m, -n and -k,");
  });
}

}  // namespace

int run_explorer(int argc, char** argv, const Registry& registry) {
  // A write past `ulimit -f` then fails like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  CLI::App app("Lists, profiles and tunes Wavetile's kernel instances.", "wavetile-explorer");
  app.require_subcommand(0, 1);
  app.option_defaults()->take_last();

  ListOptions listing;
  CLI::App& list_command =
      *app.add_subcommand("list", "Print the valid instances of a config, one a line");
  list_command.add_option("config,--config", listing.config, "A Composable Kernel config, in JSON")
      ->required();
  list_command.add_option("--arch", listing.arch,
                          std::string(arch_help) + ". Else the config's first, or gfx942");
  list_command.add_option("--dtype", listing.dtype, dtype_help);
  list_command.add_option("--layout", listing.layout, layout_help);

  ProfileOptions profiling;
  CLI::App& profile_command =
      *app.add_subcommand("profile", "Verify and time each instance, beside the vendor's library");
  add_sweep(profile_command, profiling);
  profile_command
      .add_option("--split-k", profiling.split_k,
                  "Parts of K, 0 for the library's choice, or -1 for stream-K")
      ->check(CLI::Range(-1, 1 << 20));
  std::string format = "table";
  profile_command.add_option("--format", format, "How to print the results")
      ->transform(CLI::IsMember({"table", "csv", "json"}, CLI::ignore_case));
  profile_command.add_option("-o,--output", profiling.output, "Write the results to this file");
  profile_command.add_option("--chart", profiling.chart, "Draw them in this SVG file");

  TuneOptions tuning;
  CLI::App& tune_command = *app.add_subcommand(
      "tune", "Find the fastest instance for each size, and write a tuning table");
  add_sweep(tune_command, tuning);
  tune_command
      .add_option("-o,--output", tuning.output,
                  "The table. Sizes that it has for this device are skipped")
      ->required();
  tune_command.add_flag("--restart", tuning.restarts, "Tune those sizes again");

  std::string shown;
  CLI::App& show_command = *app.add_subcommand("show", "Print a line for each size in a file");
  show_command.add_option("file", shown, sizes_help)->required();

  ImportOptions importing;
  CLI::App& import_command =
      *app.add_subcommand("import", "Turn Tensile logic files into a tuning table");
  import_command.add_option("logic", importing.files, "Tensile logic files")
      ->required()
      ->take_all();
  import_command.add_option("-o,--output", importing.output, "The table to write, or add to")
      ->required();
  import_command.add_flag("--force", importing.is_forced,
                          "Replace its entries for the same device and size");
  import_command.add_option("--arch", importing.arch,
                            std::string(arch_help) + ". Else the file's own");
  add_fusion(import_command, importing.fusion);

  MergeOptions merging;
  CLI::App& merge_command = *app.add_subcommand(
      "merge", "Join two tuning tables, keeping the faster entry for each size");
  merge_command.add_option("base", merging.base, "A tuning table")->required();
  merge_command.add_option("increment", merging.increment, "Another")->required();
  merge_command
      .add_option("-o,--output", merging.output,
                  "The table to write or add to, which may be either of them")
      ->required();
  merge_command.add_flag(
      "--force", merging.is_forced,
      "Keep the increment's entry, even if it is slower or the output has another");

  try {
    app.parse(argc, argv);
    profiling.format = format == "csv"    ? Format::csv
                       : format == "json" ? Format::json
                                          : Format::table;
    int status = 2;
    if (list_command) {
      status = list(listing);
    } else if (profile_command) {
      status = profiling.needs_on.empty() ? profile(profiling, registry)
                                          : print_needed_instances(profiling);
    } else if (tune_command) {
      status = tuning.needs_on.empty() ? tune(tuning, registry) : print_needed_instances(tuning);
    } else if (show_command) {
      status = show(shown);
    } else if (import_command) {
      status = import_logic(importing);
    } else if (merge_command) {
      status = merge(merging);
    } else {
      std::cerr << app.help();
    }
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return status;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}

}  // namespace wavetile::bench
