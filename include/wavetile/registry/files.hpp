// Reads users' text files, and writes files whole or not at all.
#pragma once

#include <iconv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <wavetile/runtime/status.hpp>

namespace wavetile::detail {

/// Its message names the file, the place and the cause.
class FileError : public std::runtime_error {
 public:
  template <class... Parts>
  explicit FileError(StatusCode code, const Parts&... parts)
      : std::runtime_error(concat(parts...)), code_(code) {}

  [[nodiscard]] Status status() const { return {code_, what()}; }

 private:
  StatusCode code_;
};

template <class... Parts>
[[noreturn]] void refuse_content(const Parts&... parts) {
  throw FileError(StatusCode::invalid_file, parts...);
}

[[noreturn]] inline void refuse_access(const std::string& path, const char* action) {
  throw FileError(StatusCode::file_error, path, ": cannot ", action, ": ", std::strerror(errno));
}

/// Text from a file, made fit for a terminal or XML: ? stands for a control, and for a byte that is
/// not UTF-8.
inline std::string printable(std::string_view text) {
  constexpr std::size_t longest = 200;
  const std::unique_ptr<void, int (*)(iconv_t)> utf8(::iconv_open("WCHAR_T", "UTF-8"),
                                                     ::iconv_close);
  std::string shown;
  while (!text.empty() && shown.size() < longest) {
    wchar_t letter = 0;
    char* from = const_cast<char*>(text.data());
    char* to = reinterpret_cast<char*>(&letter);
    std::size_t unread = text.size();
    std::size_t room = sizeof letter;
    ::iconv(utf8.get(), &from, &unread, &to, &room);
    const std::size_t length = room == 0 ? text.size() - unread : 1;
    const bool is_control = letter < ' ' || (letter > '~' && letter < 0xa0);
    const bool is_character = letter <= 0x10ffff && letter != 0xfffe && letter != 0xffff;
    shown += is_character && !is_control ? text.substr(0, length) : "?";
    text.remove_prefix(length);
  }
  return text.empty() ? shown : shown + "...";
}

inline std::string in_quotes(std::string_view text) { return concat("'", printable(text), "'"); }

inline constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

/// Without its byte order mark. The bytes stay as they are, since all that is parsed is ASCII.
inline std::string_view as_text(std::string_view bytes, const std::string& source) {
  if (bytes.find('\0') != std::string_view::npos) {
    refuse_content(source,
                   ": it is not a text file in UTF-8. If it is UTF-16 or a workbook, save it as "
                   "UTF-8 (in Excel, \"CSV UTF-8\"), or run `iconv -f UTF-16 -t UTF-8` on it");
  }
  return bytes.substr(bytes.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

using OpenFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

inline std::string read_text(const std::string& path, std::size_t most_mib) {
  const OpenFile file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) refuse_access(path, "read");
  std::string bytes;
  for (char block[65536]; std::feof(file.get()) == 0;) {
    bytes.append(block, std::fread(block, 1, sizeof block, file.get()));
    if (std::ferror(file.get()) != 0) refuse_access(path, "read");
    if (bytes.size() > most_mib << 20) {
      refuse_content(path, ": it is larger than the limit of ", most_mib, " MiB");
    }
  }
  return std::string(as_text(bytes, path));
}

inline bool write_all(std::FILE* file, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), file) == text.size() && std::fflush(file) == 0;
}

/// Writes beside the file and then renames, so that readers see the old text or the new.
inline void write_atomically(const std::string& path, std::string_view text) {
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    // A pipe or a terminal must not be replaced.
    const OpenFile file(std::fopen(path.c_str(), "wb"), std::fclose);
    if (!file || !write_all(file.get(), text)) refuse_access(path, "write");
    return;
  }
  if (exists && ::access(path.c_str(), W_OK) != 0) refuse_access(path, "write");
  // Passing this limit would end the process, and leave the draft behind.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && text.size() > limit.rlim_cur) {
    errno = EFBIG;
    refuse_access(path, "write");
  }
  // A symbolic link must not be replaced either.
  const std::unique_ptr<char, void (*)(void*)> real(::realpath(path.c_str(), nullptr), std::free);
  const std::string target = real ? real.get() : path;
  static std::atomic<unsigned> count;
  const std::string draft = concat(target, ".", ::getpid(), "-", count++, ".tmp");
  const OpenFile file(std::fopen(draft.c_str(), "wbx"), std::fclose);
  if (!file) refuse_access(path, "write");
  if (exists) ::fchmod(::fileno(file.get()), old.st_mode & 0777);
  if (!write_all(file.get(), text) || ::fsync(::fileno(file.get())) != 0 ||
      std::rename(draft.c_str(), target.c_str()) != 0) {
    const int cause = errno;
    ::unlink(draft.c_str());
    errno = cause;
    refuse_access(path, "write");
  }
}

}  // namespace wavetile::detail
