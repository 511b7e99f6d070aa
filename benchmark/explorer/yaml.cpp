#include "yaml.hpp"

#include <algorithm>
#include <iterator>
#include <map>

#include "yaml_events.hpp"

namespace wavetile::bench {
namespace {

using detail::in_quotes;
using Kind = YamlNode::Kind;

/// Makes nodes of the parser's events, and stops at the first limit that is passed.
class NodeReader {
 public:
  NodeReader(YamlEvents& events, const std::string& file, std::pmr::memory_resource& memory)
      : events_(events), file_(file), memory_(&memory) {
    events_.next();  // The stream's start.
  }

  /// Null after the last.
  const YamlNode* read_document() {
    if (events_.next().type != YAML_DOCUMENT_START_EVENT) return nullptr;
    const YamlNode* const root = read(events_.next(), 0).node;
    events_.next();  // The document's end.
    return root;
  }

 private:
  /// Its counts take each alias for a copy.
  struct Subtree {
    const YamlNode* node = nullptr;
    std::uint64_t size = 1;
    std::size_t height = 1;
  };

  // NOLINTNEXTLINE(misc-no-recursion): within max_depth
  Subtree read(const YamlEvent& first, std::size_t depth) {
    if (first.type == YAML_ALIAS_EVENT) return admit(anchored(first), first, depth);
    admit({}, first, depth);
    if (!first.anchor.empty()) anchors_[first.anchor] = {};
    const Subtree tree =
        first.type == YAML_SCALAR_EVENT ? scalar_of(first) : read_collection(first, depth);
    if (!first.anchor.empty()) anchors_[first.anchor] = tree;
    return tree;
  }

  // NOLINTNEXTLINE(misc-no-recursion): within max_depth
  Subtree read_collection(const YamlEvent& first, std::size_t depth) {
    Subtree tree;
    std::vector<const YamlNode*> children;
    for (YamlEvent event = events_.next(); !event.ends_collection(); event = events_.next()) {
      const Subtree child = read(event, depth + 1);
      children.push_back(child.node);
      tree.size += child.size;
      tree.height = std::max(tree.height, child.height + 1);
    }
    const Kind kind = first.type == YAML_MAPPING_START_EVENT ? Kind::map : Kind::list;
    tree.node = node_of(kind, first.line, YamlNode::Children(children));
    return tree;
  }

  Subtree scalar_of(const YamlEvent& event) {
    const std::span<const char> text = event.is_null ? "" : detail::trimmed(event.text);
    return {node_of(event.is_null ? Kind::null : Kind::scalar, event.line, text)};
  }

  [[nodiscard]] Subtree anchored(const YamlEvent& alias) const {
    const auto found = anchors_.find(alias.anchor);
    if (found == anchors_.end()) {
      detail::refuse_content(file_, ":", alias.line, ":", alias.column,
                             ": it is not YAML: no anchor is named ", in_quotes(alias.anchor));
    }
    if (found->second.node == nullptr) refuse(alias, "an alias lies inside its own anchor");
    return found->second;
  }

  Subtree admit(Subtree tree, const YamlEvent& place, std::size_t depth) {
    if (depth + tree.height > Yaml::max_depth)
      refuse(place, "it nests deeper than the limit of ", Yaml::max_depth);
    count_ += tree.size;
    if (count_ > Yaml::max_nodes) {
      refuse(place, "with its aliases expanded, it has more than the limit of ", Yaml::max_nodes,
             " values");
    }
    return tree;
  }

  template <class T>
  const YamlNode* node_of(Kind kind, int line, std::span<const T> content) {
    T* const copy = memory_.allocate_object<T>(content.size());
    std::ranges::copy(content, copy);
    return memory_.new_object<YamlNode>(kind, line, file_, copy, content.size());
  }

  template <class... Parts>
  [[noreturn]] void refuse(const YamlEvent& place, const Parts&... parts) const {
    detail::refuse_content(file_, ":", place.line, ": ", parts...);
  }

  YamlEvents& events_;
  const std::string& file_;
  std::pmr::polymorphic_allocator<> memory_;
  /// One that is still being read has no node.
  std::map<std::string, Subtree> anchors_;
  std::uint64_t count_ = 0;
};

/// The value of << is one map, or a list of them in which the earlier win.
std::vector<const YamlNode*> maps_merged_by(const YamlNode& value) {
  if (!value.is_list()) return {&value};
  return {value.children().begin(), value.children().end()};
}

}  // namespace

Yaml::Yaml(std::string text, std::string file, int first_line) : file_(std::move(file)) {
  YamlEvents events(std::move(text), file_, first_line);
  NodeReader reader(events, file_, memory_);
  root_ = reader.read_document();
  if (root_ == nullptr) detail::refuse_content(file_, ": it is empty");
  while (const YamlNode* const other = reader.read_document()) {
    if (!other->is_null()) other->refuse("a second YAML document begins here");
  }
}

std::string_view YamlNode::text(std::string_view what) const {
  if (kind_ != Kind::scalar) refuse(what, " must be a single value");
  return scalar();
}

Index YamlNode::integer(std::string_view what, Index least, Index most) const {
  Index value = 0;
  if (!detail::read_integer(text(what), value) || value < least || value > most) {
    refuse(what, " is ", in_quotes(scalar()), ", but must be a whole number from ", least, " to ",
           most);
  }
  return value;
}

double YamlNode::real(std::string_view what) const {
  double value = 0;
  if (!detail::read_real(text(what), value))
    refuse(what, " is ", in_quotes(scalar()), ", but must be a number, 0 or more");
  return value;
}

bool YamlNode::truth(std::string_view what) const {
  static constexpr detail::Word<bool> words[] = {{"true", true}, {"false", false}, {"yes", true},
                                                 {"no", false},  {"on", true},     {"off", false}};
  bool value = false;
  Index number = 0;
  if (read_word(words, text(what), value)) return value;
  if (!detail::read_integer(scalar(), number))
    refuse(what, " is ", in_quotes(scalar()), ", but must be true or false");
  return number != 0;
}

YamlNode::Children YamlNode::items(std::string_view what, std::size_t least) const {
  if ((!is_list() && !is_null()) || children().size() < least) {
    refuse(what, " must be a list", least > 0 ? detail::concat(" of at least ", least) : "");
  }
  return children();
}

// NOLINTNEXTLINE(misc-no-recursion): within max_depth
const YamlNode* YamlNode::find(std::string_view key) const {
  const YamlNode* own = nullptr;
  const YamlNode* merged = nullptr;
  for (std::size_t i = 0; is_map() && i + 1 < children().size(); i += 2) {
    const YamlNode* const value = children()[i + 1];
    if (children()[i]->scalar() == "<<") {
      for (const YamlNode* map : maps_merged_by(*value))
        merged = merged != nullptr ? merged : map->find(key);
    }
    if (!detail::is_same_word(children()[i]->scalar(), key)) continue;
    if (own != nullptr) children()[i]->refuse(key, " stands twice in one map");
    own = value;
  }
  const YamlNode* const found = own != nullptr ? own : merged;
  return found != nullptr && !found->is_null() ? found : nullptr;
}

const YamlNode& YamlNode::at(std::string_view key) const {
  const YamlNode* const found = find(key);
  if (found == nullptr) refuse(key, " is missing");
  return *found;
}

bool YamlNode::is_set(std::string_view key, bool otherwise) const {
  const YamlNode* const value = find(key);
  return value == nullptr ? otherwise : value->truth(key);
}

// NOLINTNEXTLINE(misc-no-recursion): within max_depth
std::vector<std::string_view> YamlNode::keys() const {
  std::vector<std::string_view> all;
  for (std::size_t i = 0; is_map() && i + 1 < children().size(); i += 2) {
    const std::string_view key = children()[i]->scalar();
    if (key != "<<") {
      all.push_back(key);
      continue;
    }
    for (const YamlNode* map : maps_merged_by(*children()[i + 1]))
      std::ranges::copy(map->keys(), std::back_inserter(all));
  }
  return all;
}

}  // namespace wavetile::bench
