// The server's nodes, and range-for over its lists.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

template <class T>
const T* as(const void* node) {
  return static_cast<const T*>(node);
}

// The list must not change meanwhile.
template <class T>
class Each {
 public:
  explicit Each(const List* list) : begin_(list_head(list)), end_(begin_ + list_length(list)) {}

  struct Iterator {
    const ListCell* cell;
    void operator++() { ++cell; }
    bool operator!=(const Iterator& other) const { return cell != other.cell; }
    auto operator*() const {
      if constexpr (std::is_same_v<T, Oid>)
        return cell->oid_value;
      else
        return static_cast<T*>(cell->ptr_value);
    }
  };

  Iterator begin() const { return {begin_}; }
  Iterator end() const { return {end_}; }

 private:
  const ListCell* begin_;
  const ListCell* end_;
};

}  // namespace fastpaths
