#include "yaml.hpp"

#include <yaml-cpp/emitterstyle.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <sstream>

#include "long_brackets.hpp"

namespace wavetile::bench {
namespace {

using detail::in_quotes;
using Kind = YamlNode::Kind;

/// Builds the nodes from the parser's events, and stops it at the first limit that is passed.
class Builder : public YAML::EventHandler {
 public:
  Builder(std::pmr::memory_resource& memory, const std::string& file, int first_line)
      : memory_(&memory), file_(file), first_line_(first_line) {}

  /// One for each document so far.
  [[nodiscard]] const std::vector<const YamlNode*>& roots() const { return finished_; }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnSequenceEnd() override { close_collection(Kind::list); }
  void OnMapEnd() override { close_collection(Kind::map); }

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    open(mark, anchor);
    close(node_of(Kind::null, std::span<const char>()));
  }

  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    open(mark, anchor);
    close(node_of(Kind::scalar, std::span<const char>(detail::trimmed(value))));
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor);
  }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse(mark, "an alias lies inside its own anchor");
    const auto [node, size, height] = found->second;
    count(mark, size, height);
    finished_.push_back(node);
    open_.back().height = std::max(open_.back().height, height + 1);
  }

 private:
  struct Open {
    int line;
    std::size_t first_child;
    YAML::anchor_t anchor;
    std::uint64_t count_before;
    std::size_t height;
  };

  struct Anchored {
    const YamlNode* node;
    std::uint64_t size;
    std::size_t height;
  };

  template <class... Parts>
  [[noreturn]] void refuse(const YAML::Mark& mark, const Parts&... parts) const {
    detail::refuse_content(file_, ":", first_line_ + mark.line, ": ", parts...);
  }

  void count(const YAML::Mark& mark, std::uint64_t nodes, std::size_t height) {
    if (open_.size() + height > Yaml::max_depth)
      refuse(mark, "it nests deeper than the limit of ", Yaml::max_depth);
    count_ += nodes;
    if (count_ > Yaml::max_nodes) {
      refuse(mark, "with its aliases expanded, it has more than the limit of ", Yaml::max_nodes,
             " values");
    }
  }

  void open(const YAML::Mark& mark, YAML::anchor_t anchor) {
    count(mark, 1, 1);
    open_.push_back({first_line_ + mark.line, finished_.size(), anchor, count_ - 1, 1});
  }

  template <class T>
  const YamlNode* node_of(Kind kind, std::span<const T> content) {
    T* const copy = memory_.allocate_object<T>(content.size());
    std::ranges::copy(content, copy);
    return memory_.new_object<YamlNode>(kind, open_.back().line, file_, copy, content.size());
  }

  void close_collection(Kind kind) {
    const auto children = YamlNode::Children(finished_).subspan(open_.back().first_child);
    const bool is_marker =
        kind == Kind::map && children.size() == 2 && children[0]->scalar() == long_bracket_key;
    close(is_marker ? children[1] : node_of(kind, children));
  }

  void close(const YamlNode* node) {
    const auto [line, first_child, anchor, count_before, height] = open_.back();
    open_.pop_back();
    finished_.resize(first_child);
    finished_.push_back(node);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = {node, count_ - count_before, height};
    if (!open_.empty()) open_.back().height = std::max(open_.back().height, height + 1);
  }

  std::pmr::polymorphic_allocator<> memory_;
  const std::string& file_;
  int first_line_;
  std::vector<Open> open_;
  /// The children of all open nodes, in turn.
  std::vector<const YamlNode*> finished_;
  std::map<YAML::anchor_t, Anchored> anchors_;
  std::uint64_t count_ = 0;
};

}  // namespace

Yaml::Yaml(std::string text, std::string file, int first_line) : file_(std::move(file)) {
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::istringstream stream(LongBrackets(text, file_, first_line, max_depth).marked_text());
  Builder builder(memory_, file_, first_line);
  try {
    YAML::Parser parser(stream);
    parser.HandleNextDocument(builder);
    if (parser.HandleNextDocument(builder) && !builder.roots().back()->is_null()) {
      builder.roots().back()->refuse(
          "a second YAML document begins here, or the indentation is wrong");
    }
  } catch (const YAML::Exception& error) {
    detail::refuse_content(file_, ":", first_line + error.mark.line, ":", error.mark.column + 1,
                           ": it is not YAML: ", detail::printable(error.msg));
  }
  if (builder.roots().empty()) detail::refuse_content(file_, ": it is empty");
  root_ = builder.roots().front();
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
    if (children()[i]->scalar() == "<<") merged = value->find(key);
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
    const auto more = key == "<<" ? children()[i + 1]->keys() : std::vector{key};
    all.insert(all.end(), more.begin(), more.end());
  }
  return all;
}

}  // namespace wavetile::bench
