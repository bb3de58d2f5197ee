// Sorts an array and combines the elements that have the same key, as GROUP BY does. It works in place and
// does not allocate, so the server can use it too.
#pragma once

#include <algorithm>
#include <cstddef>

namespace fastpaths {

// Sorts the elements by `less`, which must place elements with the same key next to each other. Then the
// first element of each key is kept, and merge(first, other) is called for each of the others. Returns how
// many are kept.
template <class T, class Less, class HasSameKey, class Merge>
size_t sort_and_merge(T* elements, size_t count, Less less, HasSameKey has_same_key, Merge merge) {
  std::sort(elements, elements + count, less);
  size_t kept = 0;
  for (size_t i = 0; i < count; ++i) {
    if (kept > 0 && has_same_key(elements[kept - 1], elements[i])) {
      merge(elements[kept - 1], elements[i]);
    } else {
      elements[kept] = elements[i];
      ++kept;
    }
  }
  return kept;
}

}  // namespace fastpaths
