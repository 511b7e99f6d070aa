// YAML within limits, whose nodes know their line. An alias shares its anchor's node.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>
#include <wavetile/registry/sheet.hpp>

namespace wavetile::bench {

struct YamlNode {
  enum class Kind : std::uint8_t { null, scalar, list, map };

  Kind kind;
  int line;
  const std::string* file;
  std::string scalar{};
  /// For a map, keys and values in turn.
  std::vector<const YamlNode*> children{};

  [[nodiscard]] bool is_list() const { return kind == Kind::list; }
  [[nodiscard]] bool is_map() const { return kind == Kind::map; }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    detail::refuse_content(*file, ":", line, ": ", parts...);
  }

  // `what` names the node in a message.
  [[nodiscard]] const std::string& text(std::string_view what) const;
  [[nodiscard]] Index integer(std::string_view what, Index least, Index most) const;
  [[nodiscard]] double real(std::string_view what) const;
  /// A number counts as true unless it is 0.
  [[nodiscard]] bool truth(std::string_view what) const;
  /// Null is an empty list.
  [[nodiscard]] const std::vector<const YamlNode*>& items(std::string_view what,
                                                          std::size_t least = 0) const;

  /// Null if this is no map, or the key is absent or has no value. Letter case does not matter.
  [[nodiscard]] const YamlNode* find(std::string_view key) const;
  [[nodiscard]] const YamlNode& at(std::string_view key) const;
};

class Yaml {
 public:
  static constexpr std::size_t max_mib = 64;
  static constexpr std::size_t max_depth = 32;
  /// With each alias counted as a copy.
  static constexpr std::uint64_t max_nodes = 10'000'000;

  /// Throws a FileError.
  Yaml(std::string text, std::string file);
  Yaml(const Yaml&) = delete;
  Yaml& operator=(const Yaml&) = delete;
  ~Yaml() = default;

  [[nodiscard]] const YamlNode& root() const { return nodes_.front(); }

 private:
  std::string file_;
  std::deque<YamlNode> nodes_;
};

}  // namespace wavetile::bench
