// How a process's time is cut into episodes.
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "history/episode_tracker.h"

namespace fastpaths {
namespace {

constexpr int64_t kTenth = kMicrosPerSecond / 10;

// Times are in tenths of a second. Each round sees the process just after what it did in that tenth.
class Process {
 public:
  Process() {
    owner_.pid = wait_.pid = 7;
    owner_.backend_type.assign(kClientBackend);
  }

  Process& does(std::string_view activity, int tenths, std::string_view wait = "") {
    title_ = {title_.seq + 1, now_, 0, Activity::of(activity)};
    titles_[title_.seq] = now_;
    return waits(wait, tenths);
  }

  Process& waits(std::string_view event, int tenths) {
    wait_.event.assign(event);
    wait_.kind = event == "relation" ? kLockWait : kNoWait;
    wait_.since = event == "relation" ? now_ : 0;
    return goes_on(tenths);
  }

  Process& goes_on(int tenths) {
    for (; tenths > 0; --tenths, now_ += kTenth) {
      ProcessSample sample{owner_, wait_, title_, 0, 0, blocked_count};
      sample.was_awake = tracker_.was_awake(owner_.pid, title_);
      rounds_at_work += sample.doing() == Doing::kWorking ? 1 : 0;
      tracker_.see(sample, now_ + 1, 0, *this);
    }
    return *this;
  }

  Process& sees_clock_set_back(int tenths) {
    now_ -= tenths * kTenth;
    return *this;
  }

  // A new collector takes the open episode over.
  Process& is_resumed() {
    const EpisodeTracker old = std::exchange(tracker_, {});
    EXPECT_TRUE(old.open_episode() && tracker_.resume(*old.open_episode(), title_, now_));
    return *this;
  }

  // The next title tells of what began this long before.
  Process& announces(std::string_view activity, int tenths_ago) {
    title_ = {title_.seq + 1, now_ - tenths_ago * kTenth, 0, Activity::of(activity)};
    titles_[title_.seq] = title_.since;
    return *this;
  }

  void closed(const Episode& episode) {
    spans.emplace_back(episode.began, episode.ended);
    text += std::to_string((episode.began - kFirst) / kTenth) + "-" +
            std::to_string((episode.ended - kFirst) / kTenth) + " " + std::string(episode.activity);
    if (!episode.wait_event.empty()) text += " in " + std::string(episode.wait_event);
    episode.for_each_holder([&](int32_t pid) { text += " for " + std::to_string(pid); });
    text += "; ";
  }
  void changed() {}
  Timestamp next_title(uint64_t seq) { return titles_[seq + 1]; }
  static EpisodeQuery query(const ProcessSample& /*glimpse*/) { return {}; }
  static void words(const BlockerReport& /*holdup*/, EpisodeWords& /*words*/) {}

  uint64_t blocker_report_version() const { return now_; }
  bool blocker_report(BlockerReport& blocker_report) const {
    blocker_report = {};
    blocker_report.found_at = now_;
    for (const int32_t pid : holders) blocker_report.add(pid, true);
    return true;
  }

  std::string text;
  std::vector<std::pair<Timestamp, Timestamp>> spans;
  std::vector<int32_t> holders;
  uint32_t blocked_count = 0;
  int rounds_at_work = 0;

 private:
  static constexpr Timestamp kFirst = 1000 * kTenth;

  EpisodeTracker tracker_;
  BackendIdentity owner_{};
  Wait wait_{};
  Title title_{};
  std::map<uint64_t, Timestamp> titles_;
  Timestamp now_ = kFirst;
};

TEST(Episodes, AreWhatLastedASecond) {
  Process p;
  p.does(kIdle, 50, "ClientRead")
      .does("SELECT", 9)
      .does("UPDATE", 25)
      .does(kIdleInTransaction, 11, "ClientRead")
      .does(kIdle, 1);
  EXPECT_EQ(p.text, "59-84 UPDATE; 84-95 idle in transaction in ClientRead; ");
}

TEST(Episodes, ALongWaitWithinAStatementIsOneOfItsOwn) {
  Process p;
  p.holders = {3, 3};
  p.does("UPDATE", 20).waits("DataFileRead", 3).waits("relation", 15).waits("", 12).does(kIdle, 1);
  EXPECT_EQ(p.text, "0-23 UPDATE; 23-38 UPDATE in relation for 3; 38-50 UPDATE; ");
}

TEST(Episodes, AWaitIsWrittenAgainOnlyWhenAllItsHoldersHaveChanged) {
  Process p;
  p.holders = {3, 4};
  p.does("LOCK TABLE", 20, "relation").holders = {4, 5};
  p.goes_on(20).holders = {5};
  p.goes_on(20).does(kIdle, 1);
  EXPECT_EQ(p.text, "0-40 LOCK TABLE in relation for 3 for 4; 40-60 LOCK TABLE in relation for 5; ");
}

TEST(Episodes, OneThatHoldsOthersUpHasOneHoweverBusyItIs) {
  Process p;
  p.does(kIdle, 20, "ClientRead").blocked_count = 2;
  for (int i = 0; i < 30; ++i) p.does("INSERT", 1);
  p.blocked_count = 0;
  p.does("INSERT", 1);
  EXPECT_EQ(p.text, "10-50 INSERT; ");
}

TEST(Episodes, OfOneThatIsIdleEndWithItsQueueUnderANewCollectorToo) {
  Process p;
  p.does(kIdle, 20, "ClientRead").blocked_count = 1;
  p.goes_on(10).is_resumed().goes_on(10).blocked_count = 0;
  EXPECT_EQ(p.goes_on(10).text, "10-40 idle; ");
}

TEST(Episodes, AShortWaitUnderAnIdleTitleIsNone) {
  Process p;
  p.does(kIdle, 30, "ClientRead").waits("relation", 4).waits("ClientRead", 30).does(kIdle, 1);
  EXPECT_EQ(p.text, "");
}

TEST(Episodes, ALongWaitUnderAnIdleTitleTakesNoneOfTheIdleTime) {
  Process p;
  p.does(kIdle, 30, "ClientRead").waits("relation", 15).waits("ClientRead", 30);
  p.does(kIdleInTransaction, 5, "ClientRead").waits("relation", 15).waits("ClientRead", 20).does(kIdle, 1);
  EXPECT_EQ(p.text,
            "30-45 active in relation; 80-95 active in relation; 95-115 idle in transaction in ClientRead; ");
}

TEST(Episodes, WorkUnderAnIdleTitleIsOne) {
  Process p;
  p.does(kIdle, 30, "ClientRead").waits("", 15).is_resumed().goes_on(5).does(kIdle, 10, "ClientRead");
  p.waits("PgSleep", 20).announces("SELECT", 21).waits("", 15).does(kIdle, 1);
  EXPECT_EQ(p.text, "30-50 active; 60-80 active in PgSleep; 80-95 SELECT; ");
}

TEST(Episodes, AMomentAwakeOrAClientThatDoesNotReadIsNoWork) {
  Process p;
  p.does(kIdle, 1).does(kIdle, 1).waits("ClientRead", 5).waits("", 1).waits("ClientWrite", 30).does(kIdle, 1);
  EXPECT_EQ(p.rounds_at_work, 0);
}

TEST(Episodes, AWaitThatBeganBeforeTheClockWasSetBackIsStillAnEpisode) {
  Process p;
  p.does("SELECT", 0, "relation").sees_clock_set_back(600).goes_on(20).does(kIdle, 1);
  ASSERT_EQ(p.spans.size(), 1U);
  EXPECT_NEAR(p.spans[0].second - p.spans[0].first, 20 * kTenth, kTenth);
}

TEST(Episodes, NeverOverlap) {
  std::mt19937 random(1);
  Process p;
  for (int step = 0; step < 20'000; ++step) {
    const auto tenths = static_cast<int>(1 + random() % 25);
    const char* wait = std::array{"", "relation", "PgSleep"}[random() % 3];
    p.blocked_count = random() % 4 == 0 ? 1 : 0;
    p.holders = {static_cast<int32_t>(random() % 3)};
    const auto choice = random() % 5;
    choice == 0   ? p.goes_on(tenths)
    : choice == 1 ? p.waits(wait, tenths)
                  : p.does(std::array<std::string_view, 3>{kIdle, kIdleInTransaction, "SELECT"}[choice - 2],
                           tenths, wait);
  }
  ASSERT_GT(p.spans.size(), 5000U);
  for (size_t i = 1; i < p.spans.size(); ++i) ASSERT_LE(p.spans[i - 1].second, p.spans[i].first) << i;
}

}  // namespace
}  // namespace fastpaths
