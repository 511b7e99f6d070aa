#include "outputs.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "inputs.hpp"
#include "report.hpp"

namespace wavetile::bench {
namespace {

namespace fs = std::filesystem;

bool has_content(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && fs::file_size(path, ignored) > 0;
}

bool is_device_or_pipe(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

[[noreturn]] void refuse_output(const std::string& reason) {
  throw std::runtime_error(reason + ". It is left as it is; name another output.");
}

/// Holds back Ctrl-C and the like, so that they leave no draft behind. A mask would not do, as the
/// runtime has threads of its own.
class DeferredSignals {
 public:
  DeferredSignals() {
    for (std::size_t i = 0; i < signals.size(); ++i)
      handlers_[i] = std::signal(signals[i], [](int signal) { pending = signal; });
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() {
    for (std::size_t i = 0; i < signals.size(); ++i) std::signal(signals[i], handlers_[i]);
    if (const int signal = pending.exchange(0); signal != 0) std::raise(signal);
  }

 private:
  static constexpr std::array signals{SIGHUP, SIGINT, SIGTERM};
  static inline std::atomic<int> pending;
  std::array<void (*)(int), signals.size()> handlers_{};
};

/// The lock is on the file itself, since that works between the machines that share it, and leaves
/// nothing beside it.
class FileLock {
 public:
  explicit FileLock(std::string path) : path_(std::move(path)) {
    // The holder before may have put another file in this one's place.
    do {
      is_new_ |= !fs::exists(path_);
      file_.reset(std::fopen(path_.c_str(), "ab"));
      if (!file_) detail::refuse_access(path_, "write");
      if (::flock(::fileno(file_.get()), LOCK_EX) != 0) detail::refuse_access(path_, "lock");
    } while (!is_in_place());
  }
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock() {
    std::error_code ignored;
    if (is_new_ && is_in_place() && !has_content(path_))
      fs::remove(fs::canonical(path_, ignored), ignored);
  }

 private:
  [[nodiscard]] bool is_in_place() const {
    struct stat named{};
    struct stat held{};
    return ::stat(path_.c_str(), &named) == 0 && ::fstat(::fileno(file_.get()), &held) == 0 &&
           named.st_dev == held.st_dev && named.st_ino == held.st_ino;
  }

  std::string path_;
  detail::OpenFile file_{nullptr, std::fclose};
  bool is_new_ = false;
};

void in_turn(const std::string& path, const std::function<void()>& write) {
  if (is_device_or_pipe(path)) {
    write();
    return;
  }
  const DeferredSignals signals;
  const FileLock lock(path);
  write();
}

}  // namespace

bool is_same_file(const std::string& path, const std::string& other) {
  if (path.empty() || other.empty() || is_device_or_pipe(path)) return false;
  std::error_code ignored;
  const fs::path place = fs::weakly_canonical(fs::absolute(path), ignored);
  return fs::equivalent(path, other, ignored) ||
         (!place.empty() && place == fs::weakly_canonical(fs::absolute(other), ignored));
}

void require_writable(const std::string& path, const std::vector<std::string>& inputs) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw std::runtime_error(path + ": it is a directory");
  for (const std::string& input : inputs) {
    if (is_same_file(path, input)) refuse_output(path + ": it is the input");
  }
  if (fs::exists(path, ignored) && ::access(path.c_str(), W_OK) != 0)
    detail::refuse_access(path, "write");
  if (is_device_or_pipe(path)) return;
  // The draft lies beside the file.
  if (::access(fs::weakly_canonical(fs::absolute(path), ignored).parent_path().c_str(), W_OK) != 0)
    detail::refuse_access(path, "write");
}

TuningTable table_at_output(const std::string& path) {
  TuningTable table;
  if (!has_content(path)) return table;
  if (const Status status = table.read(path); !status.ok()) refuse_output(status.message());
  return table;
}

std::size_t update_table(const std::string& path, const std::function<void(TuningTable&)>& change) {
  TuningTable table;
  in_turn(path, [&] {
    table = table_at_output(path);
    change(table);
    throw_unless_ok(table.write(path));
  });
  return table.entries().size();
}

void require_no_other_content(const std::string& path) {
  if (!has_content(path)) return;
  std::string top(4096, '\0');
  top.resize(
      std::ifstream(path).read(top.data(), static_cast<std::streamsize>(top.size())).gcount());
  if (!is_report_or_chart(top)) refuse_output(path + ": it holds no earlier report or chart");
}

void write_report(const std::string& path, std::string_view text) {
  in_turn(path, [&] {
    require_no_other_content(path);
    detail::write_atomically(path, text);
  });
}

}  // namespace wavetile::bench
