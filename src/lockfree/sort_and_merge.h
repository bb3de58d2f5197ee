// Sorts an array and combines the elements that have the same key, as GROUP BY does. It works in place and
// does not allocate, so it is safe inside the server, where an error skips destructors.
#pragma once

#include <algorithm>
#include <cstddef>

namespace fastpaths {

// Sorts the elements by `less`, which must place elements with the same key next to each other. Then the
// first element of each key is kept, and merge(first, other) is called for each of the others. The kept
// elements are moved to the front of the array, and their number is returned.
template <class T, class Less, class HasSameKey, class Merge>
size_t sort_and_merge(T* elements, size_t count, Less less, HasSameKey has_same_key, Merge merge) {
  std::sort(elements, elements + count, less);
  size_t kept_count = 0;
  for (size_t i = 0; i < count; ++i) {
    if (kept_count > 0 && has_same_key(elements[kept_count - 1], elements[i])) {
      merge(elements[kept_count - 1], elements[i]);
    } else {
      elements[kept_count] = elements[i];
      ++kept_count;
    }
  }
  return kept_count;
}

}  // namespace fastpaths
