// Instances by name, and the choice among them by a tuning table.
#pragma once

#include <wavetile/prerequisites.hpp>
// That comes first, so that its error is the only one.
#include <cmath>
#include <deque>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>
#include <wavetile/registry/instance.hpp>
#include <wavetile/registry/tuning_table.hpp>

namespace wavetile {

enum class ChosenBy : std::uint8_t { exact_size, nearest_size, cost_model };

/// Fields are only ever added at the end.
struct Selection {
  Status status{};  ///< Unless it is ok, no instance can run the call and the rest means nothing.
  const Instance* instance = nullptr;
  int split_k = 0;  ///< For the call's options.
  ChosenBy chosen_by = ChosenBy::cost_model;
  std::size_t workspace_bytes = 0;
};

/// Its const functions may be called from several threads at once.
class Registry {
 public:
  Registry() = default;

  Registry(std::initializer_list<Instance> given) {
    for (const Instance& instance : given) add(instance);
  }

  /// A name that is there already is skipped. Pointers to instances stay valid.
  void add(const Instance& instance) {
    if (!by_name_.emplace(instance.name(), instances_.size()).second) return;
    family_of(instance.spec_).kernel_for(instance.spec_).instance = instances_.size();
    instances_.push_back(instance);
  }

  /// The other's instances, and its table.
  void add(const Registry& other) {
    for (const Instance& instance : other.instances_) add(instance);
    add_table(other.table_);
  }

  /// Its entries replace those for the same device and size.
  void add_table(const TuningTable& table) {
    for (const TuningEntry& entry : table.entries()) static_cast<void>(table_.put(entry));
    for (Family& family : families_) family.sizes.clear();
    for (const TuningEntry& entry : table_.entries()) index(entry);
  }

  [[nodiscard]] Status load_table(const std::string& path) {
    TuningTable table;
    Status status = table.read(path);
    if (status.ok()) add_table(table);
    return status;
  }

  [[nodiscard]] const std::deque<Instance>& instances() const { return instances_; }
  [[nodiscard]] const TuningTable& table() const { return table_; }

  /// Null if there is none of this name.
  [[nodiscard]] const Instance* find(std::string_view name) const {
    const detail::ReadName read = detail::read_name(name);
    const auto found = by_name_.find(detail::name_of(read.spec));
    return read.fault != nullptr || found == by_name_.end() ? nullptr : &instances_[found->second];
  }

  /// The instances that the table names in vain, since they were not added.
  [[nodiscard]] std::vector<std::string> missing_instances() const {
    std::vector<std::string> names;
    for (const Family& family : families_) {
      for (const Kernel& kernel : family.kernels) {
        if (kernel.instance == absent) names.push_back(detail::name_of(kernel.spec));
      }
    }
    return names;
  }

  /// By the table's entry for this size, or else for the nearest, or else by the cost model. An
  /// instance that cannot run the call is passed over. The call's pointers may be null.
  [[nodiscard]] Selection select(const GemmCall& call) const {
    const detail::Signature signature = upright(call.signature());
    const auto family = std::ranges::find(families_, signature, &Family::signature);
    Selection selection{{StatusCode::no_instance, ""}};
    if (family != families_.end()) {
      detail::Device device;
      if (const Status status = find_device(device); !status.ok()) return {status};
      const bool may_use_table = !call.options.batch_invariant;
      if ((may_use_table && by_table(*family, call, device, selection)) ||
          by_model(*family, call, selection)) {
        return selection;
      }
    }
    if (selection.status.code() != StatusCode::no_instance) return {selection.status};
    return {detail::failure(StatusCode::no_instance, "the registry has no instance for ",
                            text_of(call.signature()))};
  }

  [[nodiscard]] Status run(GemmCall call) const {
    const Selection selection = select(call);
    if (!selection.status.ok()) return selection.status;
    call.options.split_k = selection.split_k;
    return selection.instance->run(call);
  }

 private:
  static constexpr std::size_t absent = ~std::size_t{0};

  struct Kernel {
    detail::InstanceSpec spec;  ///< As it was first named.
    std::size_t instance = absent;
  };

  /// m, n, k and the batch or the number of groups, with E row-major.
  struct Size {
    detail::Array<Index, 4> extents;
    detail::Array<float, 4> logs{};

    Size(Index m, Index n, Index k, Index batch, Layout e_layout) : extents{m, n, k, batch} {
      if (e_layout == Layout::col_major) std::swap(extents[0], extents[1]);
      for (int i = 0; i < 4; ++i)
        logs[i] = std::log2(static_cast<float>(std::max<Index>(extents[i], 1)));
    }

    /// How many doublings lie between the two. Only equal sizes give 0.
    [[nodiscard]] float distance_to(const Size& other) const {
      float sum = 0;
      for (int i = 0; i < 4; ++i) {
        if (extents[i] != other.extents[i]) sum += std::fabs(logs[i] - other.logs[i]) + 1e-6F;
      }
      return sum;
    }
  };

  struct Tuned {
    Size size;
    detail::Arch arch;
    std::size_t kernel;
    std::size_t entry;
  };

  /// All that serves one signature and its transpose.
  struct Family {
    detail::Signature signature;
    std::vector<Kernel> kernels{};
    std::vector<Tuned> sizes{};

    Kernel& kernel_for(const detail::InstanceSpec& spec) {
      const auto found = std::ranges::find(
          kernels, upright(spec), [](const Kernel& kernel) { return upright(kernel.spec); });
      return found != kernels.end() ? *found : kernels.emplace_back(Kernel{spec});
    }
  };

  Family& family_of(const detail::InstanceSpec& spec) {
    const detail::Signature signature = upright(spec.signature);
    const auto found = std::ranges::find(families_, signature, &Family::signature);
    return found != families_.end() ? *found : families_.emplace_back(Family{signature});
  }

  void index(const TuningEntry& entry) {
    detail::Arch arch{};
    read_word(detail::arch_words, entry.arch, arch);
    if (!may_target(arch)) return;
    const detail::InstanceSpec spec = detail::read_name(entry.instance).spec;
    Family& family = family_of(spec);
    const Kernel& kernel = family.kernel_for(spec);
    family.sizes.push_back({{entry.m, entry.n, entry.k, entry.batch, spec.signature.layouts.e},
                            arch,
                            static_cast<std::size_t>(&kernel - family.kernels.data()),
                            static_cast<std::size_t>(&entry - table_.entries().data())});
  }

  /// Fills `selection`, and returns the cost model's time. A split that the call asks for stays.
  static float consider(const Instance& instance, GemmCall call, int split_k, ChosenBy chosen_by,
                        Selection& selection) {
    if (call.options.split_k == 0) call.options.split_k = split_k;
    const auto [info, time] = instance.describe(call);
    selection = {info.status, &instance, call.options.split_k, chosen_by, info.workspace_bytes};
    if (info.status.ok()) {
      selection.status = detail::check_workspace(info.workspace_bytes, call.options.workspace);
    }
    return time;
  }

  bool by_table(const Family& family, const GemmCall& call, const detail::Device& device,
                Selection& selection) const {
    if (family.sizes.empty()) return false;
    const detail::AnyView& e = call.arguments_.e;
    const detail::GroupSizes& groups = call.arguments_.groups;
    const bool is_grouped = family.signature.group_axis != detail::Axis::none;
    const Size size(groups.is_padded ? e.rows * groups.count : e.rows, e.columns,
                    call.arguments_.a.values.columns, is_grouped ? groups.count : e.batch.count,
                    e.layout);
    std::vector<bool> has_refused(family.kernels.size());
    while (true) {
      const Tuned* best = nullptr;
      float least = 0;
      for (const Tuned& tuned : family.sizes) {
        const bool is_usable = tuned.arch == device.arch && !has_refused[tuned.kernel] &&
                               family.kernels[tuned.kernel].instance != absent;
        if (!is_usable) continue;
        const float distance = size.distance_to(tuned.size);
        if (best == nullptr || distance < least || (distance == least && is_from(tuned, device))) {
          best = &tuned;
          least = distance;
        }
      }
      if (best == nullptr) return false;
      // A split suits only the size that it was tuned for.
      consider(instances_[family.kernels[best->kernel].instance], call,
               least == 0 ? table_.entries()[best->entry].split_k : 0,
               least == 0 ? ChosenBy::exact_size : ChosenBy::nearest_size, selection);
      if (selection.status.ok()) return true;
      has_refused[best->kernel] = true;
    }
  }

  [[nodiscard]] bool is_from(const Tuned& tuned, const detail::Device& device) const {
    return detail::is_same_word(table_.entries()[tuned.entry].device,
                                detail::device_name_from(device.name.items));
  }

  bool by_model(const Family& family, const GemmCall& call, Selection& selection) const {
    // The default is the cost model's own choice, among kernels whose rates it knows well.
    for (const bool wants_default : {true, false}) {
      float least = 0;
      for (const Kernel& kernel : family.kernels) {
        if (kernel.instance == absent || kernel.spec.is_default != wants_default) continue;
        Selection next;
        const float time =
            consider(instances_[kernel.instance], call, 0, ChosenBy::cost_model, next);
        // The choice must then not follow the size.
        if (call.options.batch_invariant) return (selection = std::move(next)).status.ok();
        if (selection.status.ok() && (!next.status.ok() || time >= least)) continue;
        selection = std::move(next);
        least = time;
      }
      if (selection.status.ok()) return true;
    }
    return false;
  }

  std::deque<Instance> instances_;
  std::map<std::string, std::size_t> by_name_;
  std::vector<Family> families_;
  TuningTable table_;
};

}  // namespace wavetile
