// YAML within limits, whose nodes know their line. An alias shares its anchor's node.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <span>
#include <string>
#include <vector>
#include <wavetile/registry/numbers.hpp>

namespace wavetile::bench {

/// It owns nothing, and is small, since a logic file may have millions. The trees of libyaml,
/// yaml-cpp and libfyaml take over 1 GB for a file of 24 MB.
class YamlNode {
 public:
  enum class Kind : std::uint8_t { null, scalar, list, map };
  using Children = std::span<const YamlNode* const>;

  /// `data` points to `size` letters, or children.
  YamlNode(Kind kind, int line, const std::string& file, const void* data, std::size_t size)
      : file_(&file), data_(data), size_(size), kind_(kind), line_(line) {}

  [[nodiscard]] bool is_null() const { return kind_ == Kind::null; }
  [[nodiscard]] bool is_list() const { return kind_ == Kind::list; }
  [[nodiscard]] bool is_map() const { return kind_ == Kind::map; }
  [[nodiscard]] int line() const { return line_; }

  /// Empty for any other kind.
  [[nodiscard]] std::string_view scalar() const {
    return {static_cast<const char*>(data_), kind_ == Kind::scalar ? size_ : 0U};
  }

  /// For a map, keys and values in turn.
  [[nodiscard]] Children children() const {
    return {static_cast<const YamlNode* const*>(data_), kind_ == Kind::scalar ? 0U : size_};
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    detail::refuse_content(*file_, ":", line_, ": ", parts...);
  }

  // `what` names the node in a message.
  [[nodiscard]] std::string_view text(std::string_view what) const;
  [[nodiscard]] Index integer(std::string_view what, Index least, Index most) const;
  [[nodiscard]] double real(std::string_view what) const;
  /// A number counts as true unless it is 0.
  [[nodiscard]] bool truth(std::string_view what) const;
  /// Null is an empty list.
  [[nodiscard]] Children items(std::string_view what, std::size_t least = 0) const;

  /// Null if this is no map, or the key is absent or has no value. Letter case does not matter.
  [[nodiscard]] const YamlNode* find(std::string_view key) const;
  [[nodiscard]] const YamlNode& at(std::string_view key) const;
  [[nodiscard]] bool is_set(std::string_view key, bool otherwise = false) const;
  /// With those that << merges in.
  [[nodiscard]] std::vector<std::string_view> keys() const;

 private:
  const std::string* file_;
  const void* data_;
  std::uint32_t size_;
  Kind kind_;
  int line_;
};

class Yaml {
 public:
  static constexpr std::size_t max_mib = 64;
  static constexpr std::size_t max_depth = 32;
  /// With each alias counted as a copy.
  static constexpr std::uint64_t max_nodes = 10'000'000;

  /// Throws a FileError.
  Yaml(std::string text, std::string file, int first_line = 1);
  Yaml(const Yaml&) = delete;
  Yaml& operator=(const Yaml&) = delete;
  ~Yaml() = default;

  [[nodiscard]] const YamlNode& root() const { return *root_; }

 private:
  std::string file_;
  std::pmr::monotonic_buffer_resource memory_;
  const YamlNode* root_ = nullptr;
};

}  // namespace wavetile::bench
