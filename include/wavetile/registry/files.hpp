// Reads users' text files, and writes files whole or not at all.
#pragma once

#include <fcntl.h>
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
#include <wavetile/core/status.hpp>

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

/// The bytes of the character that `text` begins with, or 0 unless it is well-formed UTF-8 and no
/// control.
inline std::size_t printable_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0xc2 || first > 0xf4) return first >= ' ' && first <= '~' ? 1 : 0;
  const std::size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  unsigned code = first & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if (i == text.size() || (text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3fU);
  }
  const unsigned least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool is_character = code <= 0x10ffff && code >> 11 != 0x1b && (code | 1) != 0xffff;
  return code >= least && is_character ? length : 0;
}

/// Text from a file, made fit for a terminal.
inline std::string printable(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::string shown;
  while (!text.empty() && shown.size() < longest) {
    const std::size_t length = printable_length(text);
    shown += length == 0 ? "?" : text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return text.empty() ? shown : shown + "...";
}

inline std::string in_quotes(std::string_view text) { return concat("'", printable(text), "'"); }

/// Without its byte order mark. All that matters in these files is ASCII, so that is all that is
/// kept of UTF-16, as Windows writes it.
inline std::string decoded(std::string bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) return bytes.substr(3);
  const bool is_big_endian = bytes.starts_with("\xfe\xff");
  if (!is_big_endian && !bytes.starts_with("\xff\xfe")) return bytes;
  std::string text;
  for (std::size_t i = 2; i + 1 < bytes.size(); i += 2) {
    const char low = bytes[i + (is_big_endian ? 1 : 0)];
    text += bytes[i + (is_big_endian ? 0 : 1)] == 0 && (low & 0x80) == 0 ? low : '?';
  }
  return text;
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
  std::string text = decoded(std::move(bytes));
  if (text.find('\0') != std::string::npos) refuse_content(path, ": it is not a text file");
  return text;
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
  // Nor must a symbolic link be.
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
