// Lists the sizes that a backend's array of fast-path lock slots can have.
//
// The array consists of groups of 16 slots, and a relation may use only the group that its OID selects. We
// identify a size by its "size index": an array with size index n has 2^n groups. PostgreSQL 18 derives the
// size from max_locks_per_transaction. Earlier versions always have one group, which is size index 0.
#pragma once

#include <cstdint>

namespace fastpaths {

constexpr uint32_t kSlotsPerGroup = 16;
constexpr uint32_t kFastPathSizeCount = 11;  // the number of sizes, which range from 16 to 16384 slots
constexpr uint32_t kMaxGroups = 1 << (kFastPathSizeCount - 1);

constexpr uint32_t slots_at_size(uint32_t size_index) { return kSlotsPerGroup << size_index; }

// The size that PostgreSQL 18 chooses, in InitializeFastPathLocks().
constexpr uint32_t size_index_for_setting(uint64_t max_locks_per_transaction) {
  uint32_t size_index = 0;
  while (size_index < kFastPathSizeCount - 1 && slots_at_size(size_index) < max_locks_per_transaction)
    ++size_index;
  return size_index;
}

// The group that a relation must use, as in the server's FAST_PATH_REL_GROUP(). `group_mask` is the number of
// groups minus one.
constexpr uint32_t group_of(uint32_t relid, uint32_t group_mask) {
  constexpr uint32_t kHashMultiplier = 49157;
  return (relid * kHashMultiplier) & group_mask;
}

}  // namespace fastpaths
