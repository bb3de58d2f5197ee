// What a plan tells about why it needs so many locks.
#pragma once

#include <cstdint>

namespace fastpaths {

// Elements that somebody else owns.
template <class T>
struct Span {
  const T* first = nullptr;
  const T* last = nullptr;

  const T* begin() const { return first; }
  const T* end() const { return last; }
  bool empty() const { return first == last; }
};

// A partitioned or inherited table in a plan.
struct Tree {
  uint32_t root;
  uint64_t partitions;       // that the plan locks
  bool prunes_by_parameter;  // a plan made for the parameters' values would lock fewer
};

struct PlanShape {
  bool just_made;                  // and not taken from the cache
  Span<Tree> trees;                // none unless most of the plan's tables are partitions
  Span<uint32_t> scanned_indexes;  // sorted; only if it was just made
};

}  // namespace fastpaths
