// The sizes that a backend's fast-path array can have. At level n it has 2^n groups of 16 slots, and a
// relation may use only the group that its OID selects. Before PostgreSQL 18 the level is always 0.
#pragma once

#include <cstdint>

namespace fastpaths {

constexpr uint32_t kSlotsPerGroup = 16;
constexpr uint32_t kFastPathSizes = 11;  // max_locks_per_transaction from 16 to 16384
constexpr uint32_t kMaxGroups = 1 << (kFastPathSizes - 1);

constexpr uint32_t slots_at_size(uint32_t level) { return kSlotsPerGroup << level; }

// That of PostgreSQL 18 with this max_locks_per_transaction.
constexpr uint32_t size_index_for_setting(uint64_t setting) {
  uint32_t level = 0;
  while (level < kFastPathSizes - 1 && slots_at_size(level) < setting) ++level;
  return level;
}

constexpr uint32_t group_of(uint32_t relid, uint32_t group_mask) { return (relid * 49157) & group_mask; }

}  // namespace fastpaths
