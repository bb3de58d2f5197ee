// The splitting model, against a plain simulation of every array size.
#include "locks/slot_simulation.h"

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <random>

namespace fastpaths {
namespace {

struct Event {
  uint32_t relid;
  bool is_request;
};

bool overflows(const std::vector<Event>& events, uint32_t groups) {
  std::vector<std::map<uint32_t, int>> held(groups);
  for (const Event& event : events) {
    auto& group = held[uint64_t{event.relid} * 49157 % groups];
    if (event.is_request && group.size() == 16) return true;
    if ((group[event.relid] += event.is_request ? 1 : -1) == 0) group.erase(event.relid);
  }
  return false;
}

TEST(SlotSimulation, AgreesWithASimulationOfEachSize) {
  std::mt19937 random(1);
  const auto model = std::make_unique<SlotSizeFinder>();
  std::array<int, kFastPathSizes + 1> rounds_at_level{};
  for (int round = 0; round < 400; ++round) {
    const uint32_t stride = 1U << random() % 11;
    std::vector<Event> events;
    std::vector<uint32_t> held;
    model->clear();
    for (auto steps = random() % 200; steps > 0; --steps) {
      if (!held.empty() && random() % 3 == 0) {
        std::swap(held[random() % held.size()], held.back());
        events.push_back({held.back(), false});
        model->release(held.back());
        held.pop_back();
      } else {
        held.push_back(16384 + stride * (random() % 100));
        events.push_back({held.back(), true});
        model->request(held.back(), true, true);
      }
    }
    for (uint32_t level = 0; level < kFastPathSizes; ++level)
      ASSERT_EQ(level < model->size_index_needed(), overflows(events, 1 << level));
    ++rounds_at_level[model->size_index_needed()];
  }
  for (const int rounds : rounds_at_level) EXPECT_GT(rounds, 0);
}

}  // namespace
}  // namespace fastpaths
