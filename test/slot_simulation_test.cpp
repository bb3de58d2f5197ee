// Tests SlotSizeFinder, which finds the number of fast-path slots that a transaction needs with a single
// simulation. The test compares it with a separate, simple simulation of each array size.
//
// An array with the "size index" n has 2^n groups of 16 slots, and a relation can use only the group that its
// OID selects. A request "overflows" if that group is full.
#include "locks/slot_simulation.h"

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <random>

namespace fastpaths {
namespace {

struct LockEvent {
  enum Kind { kRequest, kRelease };
  Kind kind;
  uint32_t relid;
};

// Whether any of the requests overflows in a fast-path array with this many groups.
bool overflows_with_groups(const std::vector<LockEvent>& events, uint32_t group_count) {
  // For each group, the number of locks on each relation that has a slot there.
  std::vector<std::map<uint32_t, int>> groups(group_count);
  for (const LockEvent& event : events) {
    // This is the server's FAST_PATH_REL_GROUP(), written independently of the code under test.
    std::map<uint32_t, int>& group = groups[uint64_t{event.relid} * 49157 % group_count];
    if (event.kind == LockEvent::kRequest) {
      if (group.size() == kSlotsPerGroup) return true;
      ++group[event.relid];
    } else {
      --group[event.relid];
      if (group[event.relid] == 0) group.erase(event.relid);
    }
  }
  return false;
}

// The OIDs that a transaction locks are spaced by a random power of two. The larger that distance, the fewer
// groups they use, and the larger the array that they need.
std::vector<LockEvent> random_transaction(std::mt19937& random) {
  constexpr uint32_t kFirstRelid = 16384;
  constexpr uint32_t kRelations = 100;
  constexpr uint32_t kMaxEvents = 200;
  const uint32_t oid_distance = 1U << (random() % kFastPathSizeCount);
  const size_t event_count = random() % kMaxEvents;

  std::vector<LockEvent> events;
  std::vector<uint32_t> held_relids;
  while (events.size() < event_count) {
    const bool is_release = !held_relids.empty() && random() % 3 == 0;
    if (is_release) {
      std::swap(held_relids[random() % held_relids.size()], held_relids.back());
      events.push_back({LockEvent::kRelease, held_relids.back()});
      held_relids.pop_back();
    } else {
      const uint32_t relid = kFirstRelid + oid_distance * (random() % kRelations);
      events.push_back({LockEvent::kRequest, relid});
      held_relids.push_back(relid);
    }
  }
  return events;
}

uint32_t find_size_index(SlotSizeFinder& finder, const std::vector<LockEvent>& events) {
  finder.clear();
  for (const LockEvent& event : events) {
    if (event.kind == LockEvent::kRequest) {
      // Every request is granted and meets no strong lock, so it takes a slot. Its relation may have been
      // locked before, and then already has a slot.
      finder.request(event.relid, /*takes_slot=*/true, /*may_already_have_slot=*/true);
    } else {
      finder.release(event.relid);
    }
  }
  return finder.size_index_needed();
}

TEST(SlotSizeFinder, AgreesWithASeparateSimulationOfEachSize) {
  std::mt19937 random(1);
  const auto finder = std::make_unique<SlotSizeFinder>();
  std::array<int, kFastPathSizeCount + 1> transactions_by_size_needed{};

  for (int i = 0; i < 400; ++i) {
    const std::vector<LockEvent> events = random_transaction(random);
    const uint32_t size_index_needed = find_size_index(*finder, events);
    for (uint32_t size_index = 0; size_index < kFastPathSizeCount; ++size_index) {
      const bool is_too_small = size_index < size_index_needed;
      ASSERT_EQ(is_too_small, overflows_with_groups(events, /*group_count=*/1U << size_index));
    }
    ++transactions_by_size_needed[size_index_needed];
  }

  // Every answer must have occurred, including the answer that no size is large enough.
  for (const int transactions : transactions_by_size_needed) EXPECT_GT(transactions, 0);
}

}  // namespace
}  // namespace fastpaths
