// Containers that allocate in the current memory context, and functions for the server's nodes and lists. The
// standard containers would leak in the server, because ereport(ERROR) skips destructors.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// Allocates a zeroed array.
template <class T>
T* allocate(size_t count) {
  return static_cast<T*>(palloc_extended(sizeof(T) * count, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO));
}

// Like allocate(), but the memory lasts until the process exits.
template <class T>
T* allocate_forever(size_t count) {
  return static_cast<T*>(
      MemoryContextAllocExtended(TopMemoryContext, sizeof(T) * count, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO));
}

// Our code that does not include the server's headers, such as SumTable, takes a `check_interrupts` argument,
// which it calls during long scans and sorts. Pass this struct to make those cancellable.
struct CheckForInterrupts {
  void operator()() const { CHECK_FOR_INTERRUPTS(); }
};

// A small subset of std::vector, for trivially copyable elements. A copy of a Vector points to the same
// memory as the original, so only one of the two may be used afterwards.
template <class T>
class Vector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  void push_back(const T& value) {
    if (size_ == capacity_) {
      capacity_ *= 2;
      data_ = static_cast<T*>(repalloc_huge(static_cast<void*>(data_), capacity_ * sizeof(T)));
    }
    data_[size_] = value;
    ++size_;
  }

  // Unlike std::vector::resize(), this can only shrink the vector.
  void resize(size_t size) { size_ = std::min(size, size_); }

  // The sort can be cancelled.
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

// Copies a StripedTable, which is a hash table of counters in shared memory. The result has one entry for
// each key.
template <class Table>
Vector<typename Table::Entry> read_entries(const Table& table) {
  Vector<typename Table::Entry> entries;
  table.read_merged(entries, CheckForInterrupts{});
  return entries;
}

// A hash table from an OID to a Value.
template <class Value>
class OidMap {
 public:
  OidMap() {
    constexpr int kInitialEntries = 64;
    HASHCTL control{};
    control.keysize = sizeof(Oid);
    control.entrysize = sizeof(Entry);
    control.hcxt = CurrentMemoryContext;
    table_ =
        hash_create("pg_fastpaths map", kInitialEntries, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
  }
  OidMap(const OidMap&) = delete;
  OidMap& operator=(const OidMap&) = delete;

  // If an error skips this destructor, the table is freed with its memory context.
  ~OidMap() { hash_destroy(table_); }

  // Returns null if the key has no value.
  const Value* find(Oid key) const {
    const auto* entry = static_cast<const Entry*>(hash_search(table_, &key, HASH_FIND, nullptr));
    return entry != nullptr ? &entry->value : nullptr;
  }

  // Returns false, and changes nothing, if the key already has a value.
  bool insert(Oid key, Value value) {
    bool found = false;
    auto* entry = static_cast<Entry*>(hash_search(table_, &key, HASH_ENTER, &found));
    if (!found) entry->value = value;
    return !found;
  }

  // Returns the key's value. If the key has none yet, compute(key) is stored as its value.
  template <class Compute>
  Value get_or_compute(Oid key, Compute compute) {
    if (const Value* cached = find(key)) return *cached;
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

// ---- The server's nodes and lists ----

// Casts a node pointer. Unlike castNode(), this does not check the node's tag, so it also casts to a base
// type such as Scan.
template <class T>
const T* node_as(const void* node) {
  return static_cast<const T*>(node);
}

// Adapts a List for a range-based for loop. The loop gets Oids if T is Oid, and pointers to T otherwise. The
// list must not change during the loop.
template <class T>
class ListElements {
 public:
  explicit ListElements(const List* list) : begin_(list_head(list)), end_(begin_ + list_length(list)) {}

  struct Iterator {
    const ListCell* cell;

    void operator++() { ++cell; }
    bool operator!=(const Iterator& other) const { return cell != other.cell; }

    auto operator*() const {
      if constexpr (std::is_same_v<T, Oid>) {
        return cell->oid_value;
      } else {
        return static_cast<T*>(cell->ptr_value);
      }
    }
  };

  Iterator begin() const { return {begin_}; }
  Iterator end() const { return {end_}; }

 private:
  const ListCell* begin_;
  const ListCell* end_;
};

}  // namespace fastpaths
