// Who waits behind whom, for what in words, and the names in those words.
#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <set>

#include "blocking/blocked_counter.h"
#include "blocking/wait_description.h"
#include "fixtures.h"

namespace fastpaths {
namespace {

TEST(BlockedCount, AreThoseThatASearchReaches) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    const uint32_t processes = 2 + random() % 150;
    std::vector<uint32_t> waiters(processes);
    std::iota(waiters.begin(), waiters.end(), 0);
    std::shuffle(waiters.begin(), waiters.end(), random);
    waiters.resize(random() % processes);

    std::vector<uint64_t> memory(BlockedCounter::words_for(processes, waiters.size()));
    BlockedCounter counter(processes, waiters.data(), waiters.size(), memory.data());
    std::vector<std::vector<uint32_t>> behind(processes);
    for (size_t i = 0; i < waiters.size(); ++i) {
      for (auto blockers = random() % 3; blockers > 0; --blockers) {
        const auto blocker = static_cast<uint32_t>(random() % processes);
        counter.add(i, blocker);
        behind[blocker].push_back(waiters[i]);
      }
    }
    std::vector<uint32_t> blocked_count(processes);
    counter.count(blocked_count.data());

    for (uint32_t process = 0; process < processes; ++process) {
      std::set<uint32_t> reached{process};
      for (std::vector<uint32_t> stack{process}; !stack.empty();) {
        const uint32_t next = stack.back();
        stack.pop_back();
        for (const uint32_t waiter : behind[next])
          if (reached.insert(waiter).second) stack.push_back(waiter);
      }
      ASSERT_EQ(blocked_count[process], reached.size() - 1) << "round " << round;
    }
  }
}

TEST(BlockerReport, CountsWhatItHasNoRoomFor) {
  BlockerReport blocker_report{};
  for (int32_t pid = 1; pid <= 300; ++pid) blocker_report.add(pid, pid <= 250);
  EXPECT_EQ(std::tuple(blocker_report.holders, blocker_report.candidates, blocker_report.listed(),
                       blocker_report.pids.back()),
            std::tuple(250U, 50U, kMaxBlockers, 256));
}

// The waits that a test cannot keep a server in.
TEST(WaitDescription, HasWordsForEachTypeOfLock) {
  const auto words = [](const char* type, std::string_view name = "orders", uint32_t kind = kLockWait,
                        uint32_t relid = 9) {
    const WaitTarget awaited{kind,
                             5,
                             {5, relid, 0, 8},
                             12,
                             FixedText<24>::of(type),
                             FixedText<24>::of("ShareUpdateExclusiveLock"),
                             {3, 15, 0, 0}};
    return std::string(describe_wait_target(awaited, name).view());
  };
  EXPECT_EQ(words("extend"), "the extension of orders");
  EXPECT_EQ(words("page", ""), "ShareUpdateExclusiveLock on relation 9, block 12");
  EXPECT_EQ(words("virtualxid"), "ShareUpdateExclusiveLock on virtual transaction 3/15");
  EXPECT_EQ(words("spectoken"), "an insertion by transaction 3");
  EXPECT_EQ(words("frozenid"), "ShareUpdateExclusiveLock on frozenid");
  EXPECT_EQ(words("", "", kPinWait, 0), "a pin on filenode 8, block 12");
}

TEST(RelationNames, AreFoundAgainForALaterWaitButNotTooOften) {
  constexpr Timestamp kSecond = kMicrosPerSecond;
  const TestBoard test;
  RelationNames& names = test.board.shared().relation_names;
  const RelationRef ref{5, 9, 0, 0};
  const auto answer = [&](uint32_t database) {
    names.answer(database, [](RelationName& entry) {
      entry.found_at = entry.asked_at;
      entry.name.assign("orders");
    });
  };
  ASSERT_TRUE(names.is_due(ref, 99 * kSecond, 100 * kSecond));
  names.ask(ref, 100 * kSecond);
  answer(6);
  EXPECT_TRUE(names.find(ref, 99 * kSecond).name.empty());
  EXPECT_TRUE(names.has_just_failed(5, 102 * kSecond));
  EXPECT_FALSE(names.has_just_failed(5, 103 * kSecond) || names.has_just_failed(6, 102 * kSecond));
  answer(5);
  EXPECT_FALSE(names.has_just_failed(5, 102 * kSecond));
  EXPECT_FALSE(names.is_due(ref, 99 * kSecond, 1000 * kSecond));
  EXPECT_FALSE(names.is_due(ref, 101 * kSecond, 102 * kSecond));
  EXPECT_TRUE(names.is_due(ref, 101 * kSecond, 103 * kSecond));
  EXPECT_EQ(names.find(ref, 110 * kSecond).name.view(), "orders");
  EXPECT_TRUE(names.find(ref, 111 * kSecond).name.empty());
}

}  // namespace
}  // namespace fastpaths
