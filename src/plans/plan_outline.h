// Builds the outline of a plan, such as "Nested Loop(Seq Scan on a, Index Scan using b_pkey)", in a buffer of
// fixed size. The plan's id is a hash of the whole outline, including any part for which the buffer has no
// room.
#pragma once

#include "board/plan_records.h"

namespace fastpaths {

class PlanOutline {
 public:
  // Deeper nodes must not be added.
  static constexpr size_t kMaxDepth = 48;

  PlanOutline() { nodes_[0] = {}; }

  // A node is begun, given its words and names, given its children, and ended.
  void begin_node();
  void add_words(std::string_view words);
  void add_name(std::string_view name);
  void end_node();

  // Begins an Append of partitions, whose number changes with the statement's parameters. Children that are
  // alike are listed once, and if all are alike, the node is replaced by its child. The node takes no words.
  void begin_append();

  size_t depth() const { return depth_; }
  uint64_t plan_id() const { return nodes_[0].hash | 1; }
  std::string_view text() const { return {text_.data(), size_}; }

 private:
  static constexpr size_t kMaxDistinctChildren = 8;

  struct Node {
    uint64_t hash;
    size_t start;  // where the node begins in the text, including the separator before it
    bool was_text_full;
    size_t child_count;
    bool is_append;
    std::array<uint64_t, kMaxDistinctChildren> child_hashes;  // only for an Append
  };

  void write(std::string_view text);
  void finish_append(Node& append);
  void add_child_to_append(const Node& child, Node& append);

  std::array<Node, kMaxDepth + 1> nodes_;  // the first stands for the whole plan
  size_t depth_ = 0;
  std::array<char, sizeof(OutlineText)> text_;
  size_t size_ = 0;
  bool is_text_full_ = false;
};

}  // namespace fastpaths
