// Our copy of FastPathLocalUseCount, the static variable in lock.c by which the server decides whether a lock
// fits into the fast-path slots.
//
// The count cannot be derived from the slot bits in PGPROC. The server raises the count for each slot that it
// takes, and recomputes it from the bits only when it releases a lock. The count therefore stays too high
// after a strong locker or PREPARE TRANSACTION has moved locks to the shared lock table.
#pragma once

#include <array>
#include <cassert>

#include "board/fast_path_sizes.h"

namespace fastpaths {

// Points to the fast-path fields of this backend's PGPROC.
struct FastPathFields {
  const uint64_t* lock_bits;  // fpLockBits, which has one word for each group
  const uint32_t* relids;     // fpRelId
  uint32_t group_count;       // a power of two; 1 before PostgreSQL 18
};

class UsedSlotCount {
 public:
  // Sets the count of each group from the bits as they are now.
  void start(const FastPathFields& fields) {
    assert(fields.group_count <= kMaxGroups && __builtin_popcount(fields.group_count) == 1);
    fields_ = fields;
    for (uint32_t group = 0; group < fields.group_count; ++group) counts_[group] = count_used_slots(group);
  }

  bool is_group_full(uint32_t relid) const { return counts_[group_index(relid)] >= kSlotsPerGroup; }

  // Whether the relation has a slot in PGPROC at this moment, in any lock mode.
  bool has_slot(uint32_t relid) const {
    const uint32_t group = group_index(relid);
    const uint32_t* relids = fields_.relids + size_t{group} * kSlotsPerGroup;
    // Each iteration takes the lowest set bit, and then clears it.
    for (uint64_t remaining = used_slot_bits(group); remaining != 0; remaining &= remaining - 1) {
      const int slot = __builtin_ctzll(remaining) / kBitsPerSlot;
      if (relids[slot] == relid) return true;
    }
    return false;
  }

  void count_new_slot(uint32_t relid) { ++counts_[group_index(relid)]; }

  // Called where the server recomputes its own count, which is in FastPathUnGrantRelationLock().
  void recount(uint32_t relid) {
    const uint32_t group = group_index(relid);
    counts_[group] = count_used_slots(group);
  }

 private:
  static constexpr int kBitsPerSlot = 3;                            // one for each weak lock mode
  static constexpr uint64_t kLowestBitOfEachSlot = 0x249249249249;  // binary 001, repeated for 16 slots

  // Returns a word with one bit set for each used slot: the lowest of that slot's three bits.
  uint64_t used_slot_bits(uint32_t group) const {
    const uint64_t bits = fields_.lock_bits[group];
    return (bits | bits >> 1 | bits >> 2) & kLowestBitOfEachSlot;
  }

  // On plain x86-64, __builtin_popcountll() would be a call into libgcc.
  uint32_t count_used_slots(uint32_t group) const {
    uint32_t count = 0;
    for (uint64_t remaining = used_slot_bits(group); remaining != 0; remaining &= remaining - 1) ++count;
    return count;
  }

  uint32_t group_index(uint32_t relid) const { return group_of(relid, fields_.group_count - 1); }

  FastPathFields fields_{};
  std::array<uint8_t, kMaxGroups> counts_{};
};

}  // namespace fastpaths
