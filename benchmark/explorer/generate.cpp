// The program behind wavetile_add_instances, which builds and runs it. It writes the sources of a
// library of instances. All that it takes from users' files is parsed, and then spelled anew.
#include <filesystem>
#include <iostream>
#include <set>
#include <span>
#include <wavetile/registry/tuning_table.hpp>

#include "expand.hpp"

namespace wavetile::bench {
namespace {

using detail::concat;
namespace fs = std::filesystem;

/// From arguments such as `dtype=fp16`, each of which may repeat.
class Request {
 public:
  explicit Request(std::span<char*> arguments) {
    for (std::string_view value : arguments) {
      const std::string key(detail::take_until(value, '='));
      values_[key].emplace_back(value);
    }
  }

  [[nodiscard]] std::vector<std::string> all(const std::string& key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? std::vector<std::string>{} : found->second;
  }

  [[nodiscard]] std::string one(const std::string& key) const { return values_.at(key).front(); }

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

class Library {
 public:
  explicit Library(const Request& request) : request_(request) {
    for (const std::string& arch : request.all("arch")) archs_.push_back(arch_from(arch));
    for (const std::string& limit : request.all("limit")) {
      Index count = 0;
      if (!detail::read_integer(limit, count) || count < 1) {
        throw std::runtime_error("MAX_INSTANCES must be a whole number above 0");
      }
      limit_ = count;
    }
  }

  void add_config(const std::string& path) {
    const Config config = read_config(path);
    for (const std::string& warning : config.warnings) std::cerr << warning << '\n';
    for (const std::string& dtype : request_.all("dtype")) types_from(dtype);
    for (const std::string& layout : request_.all("layout")) layouts_from(layout);
    std::string report;
    std::uint64_t valid = 0;
    for (const Arch arch : archs_) {
      for (const std::string& dtype :
           first_of(request_.all("dtype"), config.dtypes_on(arch), "fp16")) {
        for (const std::string& layout : first_of(request_.all("layout"), config.layouts, "rcr")) {
          const Tally tally = expand(config, arch, dtype, layout,
                                     [&](const InstanceSpec& spec) { add_with_default(spec); });
          valid += tally.valid;
          report += concat(name_of(arch), " ", detail::printable(dtype), " ",
                           detail::printable(layout), ": ", tally.text());
        }
      }
    }
    if (valid == 0) throw std::runtime_error(concat(path, ": no combination is valid\n", report));
    std::cout << report;
  }

  void add_names(const std::string& path) {
    const std::string text = detail::read_text(path, detail::max_table_mib);
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view name = detail::take_until(rest, '\n');
      if (name.empty()) continue;
      const auto [spec, fault] = detail::read_name(name);
      detail::Fault broken = fault;
      for (const Arch arch : archs_) {
        if (fault == nullptr) broken = fault_on(arch, spec);
        if (broken == nullptr) break;
      }
      if (broken != nullptr)
        throw std::runtime_error(concat("instance ", detail::in_quotes(name), ": ", broken));
      add(spec);
    }
  }

  void add_table(const std::string& path) {
    TuningTable table;
    if (const Status status = table.read(path); !status.ok())
      throw std::runtime_error(status.message());
    std::size_t kept = 0;
    for (const TuningEntry& entry : table.entries()) {
      const Arch arch = arch_from(entry.arch);
      const InstanceSpec spec = detail::read_name(entry.instance).spec;
      if (std::ranges::find(archs_, arch) == archs_.end() || !is_asked_for(spec.signature))
        continue;
      if (const detail::Fault fault = fault_on(arch, spec)) {
        std::cerr << path << ": " << entry.instance << " is left out: " << fault << '\n';
      } else if (table_.put(entry).ok()) {
        add(spec);
        ++kept;
      }
    }
    std::cout << path << ": " << kept << " of its " << table.entries().size()
              << " entries are for this build\n";
  }

  void write() const {
    if (count_ > limit_) {
      throw std::runtime_error(
          concat(count_, " instances are more than the limit of ", limit_,
                 ". Narrow the config, DTYPES or LAYOUTS, or raise MAX_INSTANCES."));
    }
    if (names_.empty()) {
      throw std::runtime_error(concat("there is no instance for ", name_of(archs_.front()),
                                      " with these types and layouts"));
    }
    std::vector<std::string> parts;
    const std::vector<std::string> names = in_order_of_signature();
    // Files that share nothing build in parallel, but each reads the headers anew.
    const std::size_t per_file = std::clamp<std::size_t>(names.size() / 16, 1, 8);
    for (std::size_t first = 0; first < names.size(); first += per_file) {
      parts.push_back(
          write_part(std::span(names).subspan(first, std::min(per_file, names.size() - first))));
    }
    write_registry(parts);
    std::string sources = "registry.cpp";
    for (const std::string& part : parts) sources += concat(";", part, ".cpp");
    write_file("sources.txt", sources);
    std::cout << names.size() << " instances in " << parts.size() << " files\n";
  }

 private:
  static std::vector<std::string> first_of(std::vector<std::string> given,
                                           const std::vector<std::string>& own, const char* usual) {
    if (given.empty()) given = own;
    if (given.empty()) given.emplace_back(usual);
    return given;
  }

  static detail::Fault fault_on(Arch arch, InstanceSpec spec) {
    return spec.is_default ? nullptr : resolve_on(arch, spec);
  }

  [[nodiscard]] bool is_asked_for(const detail::Signature& given) const {
    const auto is_among = [&](const char* key, auto matches) {
      return request_.all(key).empty() || std::ranges::any_of(request_.all(key), matches);
    };
    return std::ranges::any_of(
        std::array{given, transposed(given)}, [&](const detail::Signature& its) {
          return is_among("dtype",
                          [&](const std::string& text) { return types_from(text) == its.types; }) &&
                 is_among("layout", [&](const std::string& text) {
                   return layouts_from(text).first == its.layouts;
                 });
        });
  }

  /// Past the limit it only counts, and an instance that several targets share counts for each.
  void add(const InstanceSpec& spec) {
    constexpr std::uint64_t most_kept = 200000;
    if (count_ > std::max(limit_, most_kept) || names_.insert(name_of(spec)).second) ++count_;
  }

  void add_with_default(const InstanceSpec& spec) {
    add(spec);
    if (!request_.all("no_default").empty() ||
        std::ranges::find(defaults_, spec.signature) != defaults_.end())
      return;
    defaults_.push_back(spec.signature);
    add(default_spec(spec.signature));
  }

  /// Neighbours then share their host code and their helper kernels.
  [[nodiscard]] std::vector<std::string> in_order_of_signature() const {
    std::multimap<std::string, std::string> sorted;
    for (const std::string& name : names_)
      sorted.emplace(text_of(detail::read_name(name).spec.signature), name);
    std::vector<std::string> names;
    for (const auto& [signature, name] : sorted) names.push_back(name);
    return names;
  }

  /// Named after its content, so that a new config rebuilds only what has changed.
  [[nodiscard]] std::string write_part(std::span<const std::string> names) const {
    std::string body;
    for (const std::string& name : names)
      body += concat("  all.push_back(wavetile::instance<\"", name, "\">());\n");
    const std::string part = concat("part_", std::hash<std::string>{}(body));
    write_file(part + ".cpp",
               concat("#include <vector>\n#include <wavetile/instance.hpp>\n\nnamespace ",
                      request_.one("name"), "::detail {\n\nvoid ", part,
                      "(std::vector<wavetile::Instance>& all) {\n", body, "}\n\n}\n"));
    return part;
  }

  void write_registry(const std::vector<std::string>& parts) const {
    const std::string name = request_.one("name");
    write_file(concat("include/", name, ".hpp"),
               concat("#pragma once\n\n#include <wavetile/registry.hpp>\n\nnamespace ", name,
                      " {\n\n/// The library's instances, and its tuning table if it has one.\n"
                      "wavetile::Registry registry();\n\n}\n"));
    std::string declarations;
    std::string calls;
    for (const std::string& part : parts) {
      declarations += concat("void ", part, "(std::vector<wavetile::Instance>& all);\n");
      calls += concat("  detail::", part, "(all);\n");
    }
    std::string lines;
    const std::string table = table_.text();
    for (std::string_view rest = table; !rest.empty();)
      lines += concat("\n      \"", detail::take_until(rest, '\n'), "\\n\"");
    write_file(
        "registry.cpp",
        concat("#include <", name, ".hpp>\n\nnamespace ", name, "::detail {\n", declarations,
               "}\n\nwavetile::Registry ", name,
               "::registry() {\n  std::vector<wavetile::Instance> all;\n", calls,
               "  wavetile::Registry built;\n  for (const wavetile::Instance& instance : all) "
               "built.add(instance);\n"
               "  wavetile::TuningTable table;\n  const wavetile::Status status = table.parse(",
               lines,
               ");\n  if (!status.ok()) throw std::logic_error(status.message());\n"
               "  built.add_table(table);\n  return built;\n}\n"));
  }

  /// A file that is as it should be keeps its date.
  void write_file(const std::string& name, const std::string& body) const {
    const fs::path path = fs::path(request_.one("output")) / name;
    const std::string text =
        name.ends_with("pp") ? "// Written by wavetile_add_instances.\n" + body : body;
    if (fs::exists(path) && detail::read_text(path, 1024) == text) return;
    fs::create_directories(path.parent_path());
    detail::write_atomically(path, text);
  }

  const Request& request_;
  std::vector<Arch> archs_;
  std::uint64_t limit_ = default_max_instances;
  std::uint64_t count_ = 0;
  std::set<std::string> names_;
  std::vector<detail::Signature> defaults_;
  TuningTable table_;
};

}  // namespace
}  // namespace wavetile::bench

int main(int argc, char** argv) try {
  const wavetile::bench::Request request({argv + 1, argv + argc});
  wavetile::bench::Library library(request);
  for (const std::string& path : request.all("config")) library.add_config(path);
  for (const std::string& path : request.all("names")) library.add_names(path);
  for (const std::string& path : request.all("table")) library.add_table(path);
  library.write();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
