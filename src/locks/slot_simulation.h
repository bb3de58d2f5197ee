// Replays one transaction's weak locks to find the smallest PostgreSQL 18 slot array that would hold them
// all.
//
// Until its first overflow an array holds exactly the locked relations, and doubling it splits every
// group in two. So one array serves for all settings: start with one group, and split whenever a request
// finds its group full. The number of splits is the number of settings under which the transaction overflows.
#pragma once

#include <array>
#include <cassert>

#include "board/fast_path_sizes.h"
#include "extension/core/path.h"

namespace fastpaths {

class SlotSimulation {
 public:
  // The lowest level without an overflow so far; kFastPathSizes if there is none.
  uint32_t level() const { return level_; }

  // `takes_slot` is false when a strong lock closed the fast path. `maybe_held` may be false only if the
  // relation is not locked in another mode.
  template <Path P>
  [[gnu::always_inline]] bool request(uint32_t relid, bool takes_slot, bool maybe_held) {
    Group* group = &groups_[group_of(relid, mask_)];
    // The server gives up on a full group even when the relation has a slot in it.
    if (__builtin_expect(group->count == kSlotsPerGroup, 0)) {
      if (P == Path::kFast) return false;
      if ((group = make_room(relid)) == nullptr) return true;
    }
    if (!takes_slot) return true;
    const uint32_t at = maybe_held ? group->find(relid) : group->count;
    if (at < group->count)
      ++group->modes[at];
    else
      group->append(relid, 1);
    return true;
  }

  void release(uint32_t relid) {
    Group& group = groups_[group_of(relid, mask_)];
    const uint32_t at = group.find(relid);
    if (at < group.count && --group.modes[at] == 0) group.remove(at);
  }

  void clear() {
    level_ = 0;
    mask_ = 0;
    groups_[0].count = 0;
  }

 private:
  struct alignas(32) Group {
    uint32_t count;
    std::array<uint32_t, kSlotsPerGroup> relids;
    std::array<uint8_t, kSlotsPerGroup> modes;

    // From the end, because the lock released is mostly the one taken last. Returns `count` if absent.
    uint32_t find(uint32_t relid) const {
      for (uint32_t at = count; at > 0; --at)
        if (relids[at - 1] == relid) return at - 1;
      return count;
    }
    void append(uint32_t relid, uint8_t held_modes) {
      assert(count < kSlotsPerGroup);
      const uint32_t at = count++;
      relids[at] = relid;
      modes[at] = held_modes;
    }
    void remove(uint32_t at) {
      --count;
      relids[at] = relids[count];
      modes[at] = modes[count];
    }
  };

  [[gnu::noinline]] Group* make_room(uint32_t relid) {
    while (groups_[group_of(relid, mask_)].count == kSlotsPerGroup) {
      if (level_ >= kFastPathSizes - 1) {
        level_ = kFastPathSizes;
        return nullptr;
      }
      split();
    }
    return &groups_[group_of(relid, mask_)];
  }

  void split() {
    const uint32_t new_bit = mask_ + 1;
    for (uint32_t index = 0; index < new_bit; ++index) {
      Group& low = groups_[index];
      Group& high = groups_[index + new_bit];
      high.count = 0;
      for (uint32_t at = low.count; at > 0; --at) {
        if (group_of(low.relids[at - 1], new_bit) == 0) continue;
        high.append(low.relids[at - 1], low.modes[at - 1]);
        low.remove(at - 1);
      }
    }
    mask_ |= new_bit;
    ++level_;
  }

  uint32_t level_ = 0;
  uint32_t mask_ = 0;
  std::array<Group, kMaxGroups> groups_{};
};

}  // namespace fastpaths
