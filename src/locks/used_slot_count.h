// A shadow of the server's private count of used fast-path slots, by which it decides whether a lock fits.
//
// The slot bits in PGPROC do not tell that count. It goes up with each slot taken, is not lowered when a
// strong locker or PREPARE TRANSACTION moves locks out, and is recounted from the bits only at a release.
#pragma once

#include <array>
#include <cassert>

#include "board/fast_path_sizes.h"

namespace fastpaths {

// The fast-path array in a PGPROC.
struct SlotArray {
  const uint64_t* bits;  // a word for each group
  const uint32_t* relids;
  uint32_t groups;
};

template <bool kHasGroups>
class UsedSlotCount {
 public:
  // Starts from the bits as they are now.
  void start(const SlotArray& slots) {
    assert(slots.groups <= groups_.size() && __builtin_popcount(slots.groups) == 1);
    bits_ = slots.bits;
    relids_ = slots.relids;
    group_mask_ = slots.groups - 1;
    for (uint32_t group = 0; group <= group_mask_; ++group) groups_[group] = {bits_[group], 0};
  }

  bool is_full(uint32_t relid) {
    Group& group = groups_[index_of(relid)];
    if (group.bits_at_release != 0)
      group = {0, group.taken_since + __builtin_popcountll(used(group.bits_at_release))};
    return is_known_full(relid);
  }

  // Without counting: false if that has been put off and would decide.
  bool is_known_full(uint32_t relid) const { return groups_[index_of(relid)].taken_since >= kSlotsPerGroup; }

  bool has_slot(uint32_t relid) const {
    const uint32_t index = index_of(relid);
    const uint32_t* relids = relids_ + size_t{index} * kSlotsPerGroup;
    for (uint64_t slots = used(bits_[index]); slots != 0; slots &= slots - 1)
      if (relids[__builtin_ctzll(slots) / kBitsPerSlot] == relid) return true;
    return false;
  }

  void take_slot(uint32_t relid) { ++groups_[index_of(relid)].taken_since; }

  // The counting is put off until a request fails, which most never do.
  void recount(uint32_t relid) {
    const uint32_t index = index_of(relid);
    groups_[index] = {bits_[index], 0};
  }

 private:
  static constexpr int kBitsPerSlot = 3;  // one for each weak mode

  struct Group {
    uint64_t bits_at_release;
    uint64_t taken_since;
  };

  // The lowest bit of each used slot.
  static uint64_t used(uint64_t bits) { return (bits | bits >> 1 | bits >> 2) & 0x249249249249; }

  uint32_t index_of(uint32_t relid) const { return kHasGroups ? group_of(relid, group_mask_) : 0; }

  const uint64_t* bits_ = nullptr;
  const uint32_t* relids_ = nullptr;
  uint32_t group_mask_ = 0;
  std::array<Group, kHasGroups ? kMaxGroups : 1> groups_{};
};

}  // namespace fastpaths
