// A shadow of the server's private count of used fast-path slots, by which it decides whether a lock fits.
//
// The slot bits in PGPROC do not tell that count. It goes up with each slot taken, is not lowered when a
// strong locker or PREPARE TRANSACTION moves locks out, and is recounted from the bits only at a release.
#pragma once

#include "model/slot_model.h"
#include "server/pg/compat.h"

namespace fastpaths {

class SlotShadow {
 public:
  // Starts from the bits as they are now.
  void start() {
    bits_ = fast_path_bits();
    group_mask_ = fast_path_groups() - 1;
    for (uint32_t group = 0; group <= group_mask_; ++group) groups_[group] = {bits_[group], 0};
  }

  bool is_full(Oid relid) {
    Group& group = groups_[index_of(relid)];
    if (group.bits_at_release != 0)
      group = {0, group.taken_since + __builtin_popcountll(used(group.bits_at_release))};
    return group.taken_since >= kSlotsPerGroup;
  }

  bool has_slot(Oid relid) const {
    const uint32_t index = index_of(relid);
    const Oid* relids = MyProc->fpRelId + size_t{index} * kSlotsPerGroup;
    for (uint64_t slots = used(bits_[index]); slots != 0; slots &= slots - 1)
      if (relids[__builtin_ctzll(slots) / kBitsPerSlot] == relid) return true;
    return false;
  }

  void take_slot(Oid relid) { ++groups_[index_of(relid)].taken_since; }

  // The counting is put off until a request fails, which most never do.
  void recount(Oid relid) {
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

  uint32_t index_of(Oid relid) const { return kSlotsFollowSetting ? group_of(relid, group_mask_) : 0; }

  const uint64* bits_ = nullptr;
  uint32_t group_mask_ = 0;
  std::array<Group, kSlotsFollowSetting ? kMaxGroups : 1> groups_{};
};

}  // namespace fastpaths
