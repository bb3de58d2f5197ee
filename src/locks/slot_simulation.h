// Simulates the fast-path lock slots of PostgreSQL 18, to tell which max_locks_per_transaction a workload
// needs.
//
// The slots come in groups of 16, and a relation can use only the group that its OID selects. The number of
// groups is a power of two. A "size index" n stands for an array of 2^n groups.
#pragma once

#include <array>
#include <cassert>

#include "board/fast_path_sizes.h"

namespace fastpaths {

// The fast-path slots of one backend, at one size. It starts empty, with a single group.
class SimulatedSlots {
 public:
  uint32_t size_index() const { return size_index_; }

  // A request whose group is full "overflows" to the shared lock table. As in the server, that is so even if
  // the relation already has a slot in the group.
  bool is_group_full(uint32_t relid) const { return groups_[group_index(relid)].used == kSlotsPerGroup; }

  // Adds one lock, whose group must not be full. All lock modes of one relation share a slot. If the caller
  // knows that the relation has no slot yet, it passes false for `may_already_have_slot`, which saves the
  // search.
  void add_lock(uint32_t relid, bool may_already_have_slot = true) {
    Group& group = groups_[group_index(relid)];
    Slot* slot = may_already_have_slot ? group.find(relid) : nullptr;
    if (slot != nullptr) {
      ++slot->lock_count;
    } else {
      group.append({relid, /*lock_count=*/1});
    }
  }

  // Does nothing if the relation has no slot.
  void release_lock(uint32_t relid) {
    Group& group = groups_[group_index(relid)];
    Slot* slot = group.find(relid);
    if (slot == nullptr) return;
    --slot->lock_count;
    if (slot->lock_count == 0) group.remove(*slot);
  }

  // Splits every group in two. One more bit of the relation's hash decides which half the relation goes to.
  [[gnu::hot, gnu::noinline]] void double_size() {
    assert(size_index_ + 1 < kFastPathSizeCount);
    const uint32_t old_group_count = 1U << size_index_;
    ++size_index_;
    for (uint32_t index = 0; index < old_group_count; ++index) {
      Group& lower = groups_[index];
      Group& upper = groups_[index + old_group_count];
      upper.used = 0;
      // The loop runs backwards, because remove() moves the last slot into the gap.
      for (uint32_t position = lower.used; position > 0; --position) {
        Slot& slot = lower.slots[position - 1];
        if (group_index(slot.relid) == index) continue;
        upper.append(slot);
        lower.remove(slot);
      }
    }
  }

  // Returns to a single, empty group.
  void clear() {
    size_index_ = 0;
    groups_[0].used = 0;
  }

 private:
  struct Slot {
    uint32_t relid;
    uint32_t lock_count;
  };

  struct Group {
    // Searches from the end, because the lock that is released is usually the one that was taken last.
    Slot* find(uint32_t relid) {
      for (uint32_t position = used; position > 0; --position)
        if (slots[position - 1].relid == relid) return &slots[position - 1];
      return nullptr;
    }

    void append(Slot slot) {
      assert(used < kSlotsPerGroup);
      slots[used] = slot;
      ++used;
    }

    void remove(Slot& slot) {
      --used;
      slot = slots[used];
    }

    uint32_t used;
    std::array<Slot, kSlotsPerGroup> slots;
  };

  uint32_t group_index(uint32_t relid) const { return group_of(relid, (1U << size_index_) - 1); }

  uint32_t size_index_ = 0;
  std::array<Group, kMaxGroups> groups_{};
};

// Replays the weak locks of one transaction, to find the smallest array in which none of them overflows.
//
// One simulation serves for all sizes. Until its first overflow, an array of any size holds exactly the
// locked relations. So whenever a request would overflow, the simulation doubles its array and carries on.
class SlotSizeFinder {
 public:
  // The smallest size without an overflow so far, or kFastPathSizeCount if even the largest size has had one.
  uint32_t size_index_needed() const {
    return overflows_every_size_ ? kFastPathSizeCount : slots_.size_index();
  }

  // `takes_slot` is false if the request was not granted, or if a strong lock kept it off the fast path. Such
  // a request still overflows if its group is full. For `may_already_have_slot`, see
  // SimulatedSlots::add_lock().
  void request(uint32_t relid, bool takes_slot, bool may_already_have_slot) {
    while (slots_.is_group_full(relid)) {
      if (slots_.size_index() == kFastPathSizeCount - 1) {
        overflows_every_size_ = true;
        return;
      }
      slots_.double_size();
    }
    if (takes_slot) slots_.add_lock(relid, may_already_have_slot);
  }

  void release(uint32_t relid) { slots_.release_lock(relid); }

  void clear() {
    slots_.clear();
    overflows_every_size_ = false;
  }

 private:
  bool overflows_every_size_ = false;
  SimulatedSlots slots_;
};

}  // namespace fastpaths
