// Writes and hashes the nodes of a plan's outline.
#include "plans/plan_outline.h"

#include <cassert>

#include "history/normalize.h"

namespace fastpaths {
namespace {

constexpr std::string_view kAppendOpening = "Append(";
constexpr std::string_view kEllipsis = "...";

uint64_t combine_hashes(uint64_t first, uint64_t second) {
  return AtomicWords<std::array<uint64_t, 2>>::hash({first, second});
}

}  // namespace

// A text is written whole or not at all, so the outline never ends in the middle of a character.
void PlanOutline::write(std::string_view text) {
  if (is_text_full_) return;
  if (size_ + text.size() + kEllipsis.size() > text_.size()) {
    is_text_full_ = true;
    text = kEllipsis;
  }
  size_ += text.copy(text_.data() + size_, text.size());
}

void PlanOutline::begin_node() {
  assert(depth_ < kMaxDepth);
  const Node& parent = nodes_[depth_];
  ++depth_;
  nodes_[depth_] = {};
  nodes_[depth_].start = size_;
  nodes_[depth_].was_text_full = is_text_full_;
  if (parent.child_count != 0) {
    write(", ");
  } else if (depth_ > 1) {
    write(parent.is_append ? kAppendOpening : "(");
  }
}

void PlanOutline::begin_append() {
  begin_node();
  nodes_[depth_].is_append = true;
}

void PlanOutline::add_words(std::string_view words) {
  nodes_[depth_].hash = combine_hashes(nodes_[depth_].hash, hash_of_text(words));
  write(words);
}

void PlanOutline::add_name(std::string_view name) {
  constexpr std::string_view kPlainCharacters = "abcdefghijklmnopqrstuvwxyz_0123456789";
  const bool starts_with_digit = !name.empty() && name[0] >= '0' && name[0] <= '9';
  if (!starts_with_digit && name.find_first_not_of(kPlainCharacters) == std::string_view::npos) {
    add_words(name);
    return;
  }
  std::array<char, 2 * sizeof(Name) + 2> quoted{'"'};
  size_t length = 1;
  for (const char character : name.substr(0, sizeof(Name))) {
    const size_t copies = character == '"' ? 2 : 1;
    std::fill_n(&quoted[length], copies, character);
    length += copies;
  }
  quoted[length] = '"';
  add_words({quoted.data(), length + 1});
}

void PlanOutline::add_child_to_append(const Node& child, Node& append) {
  const auto hashes_end = append.child_hashes.begin() + append.child_count;
  const bool is_repeated = std::find(append.child_hashes.begin(), hashes_end, child.hash) != hashes_end;
  if (is_repeated || append.child_count == kMaxDistinctChildren) {
    size_ = child.start;
    is_text_full_ = child.was_text_full;
    return;
  }
  append.child_hashes[append.child_count] = child.hash;
  ++append.child_count;
  append.hash += child.hash;  // the order of the partitions does not matter
}

void PlanOutline::finish_append(Node& append) {
  if (append.child_count == 0) add_words("Append");
  if (append.child_count != 1) return;

  append.child_count = 0;
  const size_t opening = text().find(kAppendOpening, append.start);
  if (opening == std::string_view::npos) return;
  const auto first = text_.begin() + opening;
  std::copy(first + kAppendOpening.size(), text_.begin() + size_, first);
  size_ -= kAppendOpening.size();
}

void PlanOutline::end_node() {
  assert(depth_ > 0);
  Node& node = nodes_[depth_];
  if (node.is_append) finish_append(node);
  if (node.child_count != 0) write(")");
  --depth_;

  Node& parent = nodes_[depth_];
  if (parent.is_append) {
    add_child_to_append(node, parent);
    return;
  }
  parent.hash = combine_hashes(parent.hash, node.hash);
  ++parent.child_count;
}

}  // namespace fastpaths
