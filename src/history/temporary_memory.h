// Provides containers and texts for the code that both the server and pg_fastps run on the activity history.
//
// An error in the server skips all destructors, so the standard allocator would leak there. This memory is
// instead freed all at once by its owner: in the server with the current memory context, and in pg_fastps by
// a TemporaryMemoryScope. Each of the two programs defines the first two functions below.
#pragma once

#include <map>
#include <set>
#include <string_view>
#include <vector>

namespace fastpaths {

void* allocate_temporary(size_t bytes);

// Long loops call this, so that a query can be cancelled.
void check_for_cancel();

template <class T>
struct TemporaryAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard containers look for this name

  TemporaryAllocator() = default;
  template <class Other>
  TemporaryAllocator(const TemporaryAllocator<Other>& /*other*/) {}  // NOLINT(*-explicit-*)

  // NOLINTNEXTLINE(bugprone-sizeof-expression): T can be a pointer
  T* allocate(size_t count) { return static_cast<T*>(allocate_temporary(count * sizeof(T))); }
  void deallocate(T* /*memory*/, size_t /*count*/) {}

  bool operator==(const TemporaryAllocator& /*other*/) const { return true; }
  bool operator!=(const TemporaryAllocator& /*other*/) const { return false; }
};

template <class T>
using TempVector = std::vector<T, TemporaryAllocator<T>>;

template <class Key, class Value>
using TempMap = std::map<Key, Value, std::less<>, TemporaryAllocator<std::pair<const Key, Value>>>;

template <class Key>
using TempSet = std::set<Key, std::less<>, TemporaryAllocator<Key>>;

// Returns a NUL-terminated copy.
const char* temporary_string(std::string_view text);

inline std::string_view temporary_copy(std::string_view text) {
  return {temporary_string(text), text.size()};
}

// This is like psprintf().
[[gnu::format(printf, 1, 2)]] const char* format(const char* pattern, ...);

// The type that %llu expects, which is not uint64_t on every platform.
using Count = unsigned long long;

}  // namespace fastpaths
