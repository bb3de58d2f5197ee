// Containers in the current memory context. An error skips destructors, so the standard ones would leak.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// Room for `count` zeroed elements.
template <class T>
T* allocate(size_t count) {
  return static_cast<T*>(palloc_extended(sizeof(T) * count, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO));
}

// The `pause` of a scan or a sort.
struct CheckForInterrupts {
  void operator()() const { CHECK_FOR_INTERRUPTS(); }
};

// A little of std::vector, for plain structs.
template <class T>
class Vector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  void push_back(const T& value) {
    if (size_ == capacity_)
      data_ = static_cast<T*>(repalloc_huge(static_cast<void*>(data_), (capacity_ *= 2) * sizeof(T)));
    data_[size_++] = value;
  }

  // Only to a smaller size.
  void resize(size_t size) { size_ = std::min(size, size_); }

  template <class Less>
  void sort(Less less) {
    std::sort(begin(), end(), [&](const T& a, const T& b) {
      CHECK_FOR_INTERRUPTS();
      return less(a, b);
    });
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() const { return data_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  size_t size_ = 0;
  size_t capacity_ = 16;
  T* data_ = allocate<T>(capacity_);
};

// One entry for each key of a StripedTable.
template <class Table>
Vector<typename Table::Entry> read_entries(const Table& table) {
  Vector<typename Table::Entry> entries;
  table.read(entries, CheckForInterrupts{});
  return entries;
}

template <class Value>
class OidMap {
 public:
  OidMap() {
    HASHCTL shape{};
    shape.keysize = sizeof(Oid);
    shape.entrysize = sizeof(Entry);
    shape.hcxt = CurrentMemoryContext;
    table_ = hash_create("pg_fastpaths map", 64, &shape, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
  }
  OidMap(const OidMap&) = delete;
  OidMap& operator=(const OidMap&) = delete;
  ~OidMap() { hash_destroy(table_); }  // after an error, its context does that

  // Null if there is none.
  const Value* find(Oid key) const {
    const auto* entry = static_cast<const Entry*>(hash_search(table_, &key, HASH_FIND, nullptr));
    return entry != nullptr ? &entry->value : nullptr;
  }

  // False, and no change, if the key has a value.
  bool insert(Oid key, Value value) {
    bool found = false;
    auto* entry = static_cast<Entry*>(hash_search(table_, &key, HASH_ENTER, &found));
    if (!found) entry->value = value;
    return !found;
  }

  // The key's value, which is compute(key) the first time.
  template <class Compute>
  Value remember(Oid key, Compute compute) {
    if (const Value* known = find(key)) return *known;
    const Value value = compute(key);
    insert(key, value);
    return value;
  }

 private:
  struct Entry {
    Oid key;
    Value value;
  };

  HTAB* table_;
};

// The server's nodes, and range-for over its lists.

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
