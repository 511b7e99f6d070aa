#include "yaml.hpp"

#include <yaml-cpp/emitterstyle.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <sstream>

namespace wavetile::bench {
namespace {

using detail::in_quotes;
using Kind = YamlNode::Kind;

/// Builds the nodes from the parser's events, and stops it at the first limit that is passed.
class Builder : public YAML::EventHandler {
 public:
  Builder(std::deque<YamlNode>& nodes, const std::string& file) : nodes_(nodes), file_(file) {}

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    open(Kind::null, mark, anchor);
    close();
  }

  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    open(Kind::scalar, mark, anchor).scalar = detail::trimmed(value);
    close();
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::list, mark, anchor);
  }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::map, mark, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse(mark, "an alias lies inside its own anchor");
    const auto [node, size, height] = found->second;
    count(mark, size, height);
    open_.back().node->children.push_back(node);
    open_.back().height = std::max(open_.back().height, height + 1);
  }

 private:
  struct Open {
    YamlNode* node;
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
    detail::refuse_content(file_, ":", mark.line + 1, ": ", parts...);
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

  YamlNode& open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    count(mark, 1, 1);
    YamlNode& node = nodes_.emplace_back(YamlNode{kind, mark.line + 1, &file_});
    if (!open_.empty()) open_.back().node->children.push_back(&node);
    open_.push_back({&node, anchor, count_ - 1, 1});
    return node;
  }

  void close() {
    const auto [node, anchor, count_before, height] = open_.back();
    open_.pop_back();
    if (anchor != YAML::NullAnchor) anchors_[anchor] = {node, count_ - count_before, height};
    if (!open_.empty()) open_.back().height = std::max(open_.back().height, height + 1);
  }

  std::deque<YamlNode>& nodes_;
  const std::string& file_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Anchored> anchors_;
  std::uint64_t count_ = 0;
};

/// yaml-cpp reads to the end of nested brackets before it reports any, so those are counted first.
void limit_brackets(std::string_view text, const std::string& file) {
  std::size_t depth = 0;
  int line = 1;
  bool is_comment = false;
  char last = '\n';
  for (const char letter : text) {
    is_comment = letter != '\n' && (is_comment || (letter == '#' && (last == ' ' || last == '\n')));
    last = letter;
    line += letter == '\n' ? 1 : 0;
    if (is_comment) continue;
    if (letter == '[' || letter == '{') ++depth;
    if ((letter == ']' || letter == '}') && depth > 0) --depth;
    if (depth > Yaml::max_depth) {
      detail::refuse_content(file, ":", line, ": it nests deeper than the limit of ",
                             Yaml::max_depth);
    }
  }
}

}  // namespace

Yaml::Yaml(std::string text, std::string file) : file_(std::move(file)) {
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  limit_brackets(text, file_);
  std::istringstream stream(text);
  Builder builder(nodes_, file_);
  try {
    YAML::Parser parser(stream);
    parser.HandleNextDocument(builder);
    const std::size_t in_first = nodes_.size();
    if (parser.HandleNextDocument(builder) && nodes_[in_first].kind != Kind::null) {
      nodes_[in_first].refuse("a second YAML document begins here, or the indentation is wrong");
    }
  } catch (const YAML::Exception& error) {
    detail::refuse_content(file_, ":", error.mark.line + 1, ":", error.mark.column + 1,
                           ": it is not YAML: ", detail::printable(error.msg));
  }
  if (nodes_.empty()) detail::refuse_content(file_, ": it is empty");
}

const std::string& YamlNode::text(std::string_view what) const {
  if (kind != Kind::scalar) refuse(what, " must be a single value");
  return scalar;
}

Index YamlNode::integer(std::string_view what, Index least, Index most) const {
  Index value = 0;
  if (!detail::read_integer(text(what), value) || value < least || value > most) {
    refuse(what, " is ", in_quotes(scalar), ", but must be a whole number from ", least, " to ",
           most);
  }
  return value;
}

double YamlNode::real(std::string_view what) const {
  double value = 0;
  if (!detail::read_real(text(what), value))
    refuse(what, " is ", in_quotes(scalar), ", but must be a number, 0 or more");
  return value;
}

bool YamlNode::truth(std::string_view what) const {
  static constexpr detail::Word<bool> words[] = {{"true", true}, {"false", false}, {"yes", true},
                                                 {"no", false},  {"on", true},     {"off", false}};
  bool value = false;
  Index number = 0;
  if (read_word(words, text(what), value)) return value;
  if (!detail::read_integer(scalar, number))
    refuse(what, " is ", in_quotes(scalar), ", but must be true or false");
  return number != 0;
}

const std::vector<const YamlNode*>& YamlNode::items(std::string_view what,
                                                    std::size_t least) const {
  if ((!is_list() && kind != Kind::null) || children.size() < least) {
    refuse(what, " must be a list", least > 0 ? detail::concat(" of at least ", least) : "");
  }
  return children;
}

// NOLINTNEXTLINE(misc-no-recursion): within max_depth
const YamlNode* YamlNode::find(std::string_view key) const {
  const YamlNode* own = nullptr;
  const YamlNode* merged = nullptr;
  for (std::size_t i = 0; is_map() && i + 1 < children.size(); i += 2) {
    const YamlNode* const value = children[i + 1];
    if (children[i]->scalar == "<<") merged = value->find(key);
    if (!detail::is_same_word(children[i]->scalar, key)) continue;
    if (own != nullptr) children[i]->refuse(key, " stands twice in one map");
    own = value;
  }
  const YamlNode* const found = own != nullptr ? own : merged;
  return found != nullptr && found->kind != Kind::null ? found : nullptr;
}

const YamlNode& YamlNode::at(std::string_view key) const {
  const YamlNode* const found = find(key);
  if (found == nullptr) refuse(key, " is missing");
  return *found;
}

}  // namespace wavetile::bench
