#include <list>

#include "../harness/peer.hpp"
#include "jobs.hpp"
#include "outputs.hpp"
#include "report.hpp"

namespace wavetile::bench {
namespace {

#ifdef WAVETILE_SIMULATOR

std::vector<Column> columns() {
  return {{"bytes_read", "bytes read", 0},         {"bytes_written", "bytes written", 0},
          {"matrix_instructions", "MFMAs", 0},     {"lds_instructions", "LDS instructions", 0},
          {"bank_conflicts", "bank conflicts", 0}, {"barriers", "barriers", 0},
          {"workgroups", "workgroups", 0}};
}

template <class Enqueue>
Result measured(Result result, const Reference& reference, const Operands& /*operands*/,
                const Enqueue& enqueue, double product_rounding = 0) {
  sim::Counters counts;
  const auto counted = [&](const Arguments& set, Stream stream) {
    sim::take_counters();
    Status status = enqueue(set, stream);
    counts = sim::take_counters();
    return status;
  };
  if (const std::string fault = reference.check(counted, product_rounding); !fault.empty()) {
    return {result.name, Outcome::wrong, fault};
  }
  for (const std::uint64_t count :
       {counts.global_bytes_read, counts.global_bytes_written, counts.matrix_instructions,
        counts.lds_instructions, counts.lds_bank_conflicts, counts.barriers, counts.workgroups}) {
    result.figures.push_back(static_cast<double>(count));
  }
  return result;
}

#else

std::vector<Column> columns() {
  return {{"us", "us", 2}, {"tflops", "TFLOP/s", 2}, {"gbps", "GB/s", 0}, {"ratio", "ratio", 3}};
}

template <class Enqueue>
Result measured(Result result, const Reference& reference, const Operands& operands,
                const Enqueue& enqueue, double product_rounding = 0) {
  if (const std::string fault = reference.check(enqueue, product_rounding); !fault.empty()) {
    return {result.name, Outcome::wrong, fault, {}, result.is_baseline};
  }
  const auto watch = operands.stopwatch(std::cref(enqueue));
  const double seconds = watch->median_seconds(9);
  require(watch->status());
  result.figures = {seconds * 1e6, operands.problem().flops() / seconds * 1e-12,
                    operands.bytes() / seconds * 1e-9};
  return result;
}

#endif

Findings profile_one(const Job& job, const Registry& registry, int split_k) {
  const Operands operands(job.problem);
  const Reference reference(operands);
  // A list, since the stable_sort of libstdc++ 12 warns under clang 22.
  std::list<Result> results;
  for (const std::size_t index : job.instances) {
    const Instance& instance = registry.instances()[index];
    const Status status = instance.supports({operands.first(), {.split_k = split_k}});
    if (!status.ok()) {
      results.push_back({instance.name(), Outcome::unsupported, status.message()});
      continue;
    }
    const Runner runner(instance, operands, split_k);
    results.push_back(measured({instance.name(), Outcome::verified, text_of(runner.info())},
                               reference, operands, runner));
  }

  if (const Peer peer(operands); peer.exists()) {
    const Result baseline = measured({vendor_name(),
                                      Outcome::verified,
                                      peer.helper_bytes() > 0 ? "with a helper kernel" : "",
                                      {},
                                      true},
                                     reference, operands, peer, peer.product_rounding());
    results.push_back(baseline);
    for (Result& result : results) {
      if (!result.figures.empty() && !baseline.figures.empty())
        result.figures.push_back(baseline.figures[0] / result.figures[0]);
    }
  } else if (!vendor_name().empty() && job.problem.signature.is_plain()) {
    results.push_back(
        {vendor_name(), Outcome::unsupported, "it has no kernel for this problem", {}, true});
  }
  results.sort([](const Result& x, const Result& y) {
    return x.outcome != y.outcome ? x.outcome < y.outcome : x.figures < y.figures;
  });
  return {job, {results.begin(), results.end()}};
}

/// Tells of what went wrong.
bool is_sound(const Findings& findings) {
  const auto count = [&](Outcome outcome) {
    return std::ranges::count_if(findings.results, [&](const Result& result) {
      return !result.is_baseline && result.outcome == outcome;
    });
  };
  if (count(Outcome::wrong) > 0) {
    std::cerr << "error: " << text_of(findings.job) << ": " << count(Outcome::wrong)
              << " instances gave a wrong result\n";
  } else if (count(Outcome::verified) == 0) {
    std::cerr << "error: " << text_of(findings.job) << ": no instance can run it\n";
  }
  return count(Outcome::wrong) == 0 && count(Outcome::verified) > 0;
}

}  // namespace

int profile(const ProfileOptions& options, const Registry& registry) {
  const std::vector<Job> jobs = jobs_of(options, registry);
  for (const std::string& path : {options.output, options.chart}) {
    if (path.empty()) continue;
    require_writable(path, {options.shapes, options.config});
    require_no_other_content(path);
  }
  if (is_same_file(options.output, options.chart))
    throw std::runtime_error(options.chart + ": it cannot hold both the results and the chart");
  if (is_simulator)
    std::cerr << "These are the simulator's counters. They are no measure of speed.\n";
  const bool prints_as_it_goes = options.format == Format::table && options.output.empty();
  Report report{device_name(), vendor_name(), columns(), {}};
  bool has_failed = false;
  for (const Job& job : jobs) {
    if (!prints_as_it_goes) {
      std::cerr << "[" << report.problems.size() + 1 << "/" << jobs.size() << "] " << text_of(job)
                << '\n';
    }
    try {
      report.problems.push_back(profile_one(job, registry, options.split_k));
    } catch (const std::runtime_error& error) {
      // One size that is too large for the device must not cost the others' results.
      report.problems.push_back({job, {{"all", Outcome::unsupported, error.what()}}});
    }
    if (prints_as_it_goes) std::cout << table_of(report, report.problems.back()) << std::flush;
    has_failed |= !is_sound(report.problems.back());
  }
  if (!options.output.empty()) {
    write_report(options.output, text_of(report, options.format));
  } else if (!prints_as_it_goes) {
    std::cout << text_of(report, options.format);
  }
  if (!options.chart.empty()) write_report(options.chart, chart_of(report));
  return has_failed ? 1 : 0;
}

}  // namespace wavetile::bench
