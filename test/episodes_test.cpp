// Tests how EpisodeTracker finds episodes in the samples of a simulated backend. An episode is a statement,
// wait or idle transaction that lasted at least a second, or a time during which the backend blocked others.
#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <random>

#include "history/episode_tracker.h"

namespace fastpaths {
namespace {

// Wait events.
constexpr std::string_view kNoWaitEvent;
constexpr std::string_view kClientRead = "ClientRead";
constexpr std::string_view kRelationWait = "relation";  // the only lock wait in these tests

using Descriptions = std::vector<std::string>;

// A backend that follows a script. The collector, our sampling background worker, samples it once in each
// cycle, just after the backend's action in that cycle. All durations are in cycles, of which ten make a
// second.
class SimulatedBackend final : public EpisodeContext {
 public:
  struct TimeRange {
    Timestamp began;
    Timestamp ended;
  };

  SimulatedBackend() {
    identity_.pid = kPid;
    identity_.backend_type.assign(kClientBackend);
    wait_.pid = kPid;
  }

  // ---- The script ----

  // Publishes a new process title, and keeps it for some cycles. The activity is the last part of a title,
  // such as "SELECT" or "idle".
  void run(std::string_view activity, int cycles, std::string_view wait_event = kNoWaitEvent) {
    publish_title(activity, /*cycles_ago=*/0);
    wait_for(wait_event, cycles);
  }

  // Changes the wait event, but not the title.
  void wait_for(std::string_view wait_event, int cycles) {
    const bool is_lock_wait = wait_event == kRelationWait;
    wait_.event.assign(wait_event);
    wait_.kind = is_lock_wait ? kLockWait : kNoWait;
    wait_.since = is_lock_wait ? now_ : 0;
    continue_for(cycles);
  }

  void continue_for(int cycles) {
    for (int i = 0; i < cycles; ++i) {
      ProcessSample sample{identity_, wait_, title_};
      sample.blocked_count = blocked_count;
      sample.was_busy_in_previous_cycle = tracker_->was_busy_with_same_title(kPid, title_);
      if (is_working(sample.state())) ++working_samples;
      // The sample is taken a microsecond after the action.
      tracker_->update(sample, now_ + 1, /*earliest_start=*/0, *this);
      now_ += kCycleTime;
    }
  }

  // Closes the episode of the current statement.
  void become_idle() { run(kIdle, 1); }

  // A title carries the start time of its protocol message, which may have arrived some cycles ago.
  void publish_title(std::string_view activity, int cycles_ago) {
    ++title_.seq;
    title_.since = now_ - cycles_ago * kCycleTime;
    title_.activity.assign(activity);
    title_starts_[title_.seq] = title_.since;
  }

  void set_clock_back(int cycles) { now_ -= cycles * kCycleTime; }

  // Replaces the tracker with a new one, which resumes the open episode.
  void restart_collector() {
    const Episode* episode = tracker_->open_episode();
    ASSERT_NE(episode, nullptr);
    auto new_tracker = std::make_unique<EpisodeTracker>();
    EXPECT_TRUE(new_tracker->resume(*episode, title_, now_));
    tracker_ = std::move(new_tracker);
  }

  std::vector<int32_t> blockers;  // the pids that block this backend during a lock wait
  uint32_t blocked_count = 0;     // how many processes this backend blocks

  // ---- The results ----

  // The closed episodes. For example, "23-38 UPDATE in relation blocked by 3" is an UPDATE that lasted from
  // cycle 23 to cycle 38, had the wait event "relation", and was blocked by pid 3.
  Descriptions episodes;
  std::vector<TimeRange> episode_times;
  int working_samples = 0;  // the samples in which the backend counted as working

 private:
  static constexpr int32_t kPid = 7;
  static constexpr Timestamp kStartTime = 1000 * kCycleTime;

  static std::string cycle_number(Timestamp time) { return std::to_string((time - kStartTime) / kCycleTime); }

  void on_episode_closed(const Episode& episode) override {
    std::string description = cycle_number(episode.began) + "-" + cycle_number(episode.ended) + " ";
    description += episode.activity;
    if (!episode.wait_event.empty()) description += " in " + std::string(episode.wait_event);
    if (!episode.packed_blocker_pids.empty()) description += " blocked by";
    episode.for_each_blocker([&](int32_t pid) { description += " " + std::to_string(pid); });
    episodes.push_back(description);
    episode_times.push_back({episode.began, episode.ended});
  }

  void on_open_episode_changed() override {}
  Timestamp start_of_title_after(uint64_t title_seq) override { return title_starts_[title_seq + 1]; }
  EpisodeQuery read_query(const ProcessSample& /*sample*/) override { return {}; }
  AwaitedObject describe_awaited_object(const BlockerReport& /*report*/) override { return {}; }

  // The report on this backend's blockers counts as new in every cycle.
  uint64_t blocker_report_version() override { return now_; }

  bool read_blocker_report(const Wait& /*wait*/, BlockerReport& report) override {
    report = {};
    report.found_at = now_;
    for (const int32_t pid : blockers) report.add(pid, /*is_holder=*/true);
    return true;
  }

  std::unique_ptr<EpisodeTracker> tracker_ = std::make_unique<EpisodeTracker>();
  BackendIdentity identity_{};
  Wait wait_{};
  Title title_{};
  std::map<uint64_t, Timestamp> title_starts_;  // by Title::seq
  Timestamp now_ = kStartTime;
};

TEST(Episodes, OnlyStatementsAndIdleTransactionsOfAtLeastASecondAreEpisodes) {
  SimulatedBackend backend;
  backend.run(kIdle, 50, kClientRead);
  backend.run("SELECT", 9);
  backend.run("UPDATE", 25);
  backend.run(kIdleInTransaction, 11, kClientRead);
  backend.become_idle();
  EXPECT_EQ(backend.episodes, (Descriptions{"59-84 UPDATE", "84-95 idle in transaction in ClientRead"}));
}

TEST(Episodes, ALongWaitWithinAStatementIsASeparateEpisode) {
  SimulatedBackend backend;
  backend.blockers = {3, 3};  // a pid that is reported twice must be listed once
  backend.run("UPDATE", 20);
  backend.wait_for("DataFileRead", 3);
  backend.wait_for(kRelationWait, 15);
  backend.wait_for(kNoWaitEvent, 12);
  backend.become_idle();
  EXPECT_EQ(backend.episodes,
            (Descriptions{"0-23 UPDATE", "23-38 UPDATE in relation blocked by 3", "38-50 UPDATE"}));
}

TEST(Episodes, AWaitGetsASecondEpisodeOnlyWhenAllItsBlockersHaveChanged) {
  SimulatedBackend backend;
  backend.blockers = {3, 4};
  backend.run("LOCK TABLE", 20, kRelationWait);
  backend.blockers = {4, 5};
  backend.continue_for(20);
  backend.blockers = {5};
  backend.continue_for(20);
  backend.become_idle();
  EXPECT_EQ(backend.episodes, (Descriptions{"0-40 LOCK TABLE in relation blocked by 3 4",
                                            "40-60 LOCK TABLE in relation blocked by 5"}));
}

// Blockers are found only a second into a wait, so a blocker's episode is backdated by ten cycles.
TEST(Episodes, ABlockerThatRunsManyShortStatementsHasOneEpisode) {
  SimulatedBackend backend;
  backend.run(kIdle, 20, kClientRead);
  backend.blocked_count = 2;
  for (int i = 0; i < 30; ++i) backend.run("INSERT", 1);
  backend.blocked_count = 0;
  backend.run("INSERT", 1);
  EXPECT_EQ(backend.episodes, Descriptions{"10-50 active"});
}

TEST(Episodes, AResumedEpisodeOfAnIdleBlockerEndsWhenItStopsBlocking) {
  SimulatedBackend backend;
  backend.run(kIdle, 20, kClientRead);
  backend.blocked_count = 1;
  backend.continue_for(10);
  backend.restart_collector();
  backend.continue_for(10);
  backend.blocked_count = 0;
  backend.continue_for(10);
  EXPECT_EQ(backend.episodes, Descriptions{"10-40 idle"});
}

// The next four tests are about a backend that waits or is busy while its title still says "idle". That
// happens during a Describe message, for example, or while it drops its temporary tables at exit.
TEST(Episodes, AShortWaitWhileTheTitleSaysIdleIsNotAnEpisode) {
  SimulatedBackend backend;
  backend.run(kIdle, 30, kClientRead);
  backend.wait_for(kRelationWait, 4);
  backend.wait_for(kClientRead, 30);
  backend.become_idle();
  EXPECT_EQ(backend.episodes, Descriptions{});
}

TEST(Episodes, ALongWaitWhileTheTitleSaysIdleExcludesTheIdleTimeAroundIt) {
  SimulatedBackend backend;
  backend.run(kIdle, 30, kClientRead);
  backend.wait_for(kRelationWait, 15);
  backend.wait_for(kClientRead, 30);
  backend.run(kIdleInTransaction, 5, kClientRead);
  backend.wait_for(kRelationWait, 15);
  backend.wait_for(kClientRead, 20);
  backend.become_idle();
  EXPECT_EQ(backend.episodes, (Descriptions{"30-45 active in relation", "80-95 active in relation",
                                            "95-115 idle in transaction in ClientRead"}));
}

TEST(Episodes, ALongBusyPeriodWhileTheTitleSaysIdleIsAnActiveEpisode) {
  SimulatedBackend backend;
  // The first busy period spans a restart of the collector.
  backend.run(kIdle, 30, kClientRead);
  backend.wait_for(kNoWaitEvent, 15);
  backend.restart_collector();
  backend.continue_for(5);
  // The second busy period gets its title only after 20 cycles. The title's start time is before that period,
  // but the episodes must not overlap.
  backend.run(kIdle, 10, kClientRead);
  backend.wait_for("PgSleep", 20);
  backend.publish_title("SELECT", /*cycles_ago=*/21);
  backend.wait_for(kNoWaitEvent, 15);
  backend.become_idle();
  EXPECT_EQ(backend.episodes, (Descriptions{"30-50 active", "60-80 active in PgSleep", "80-95 SELECT"}));
}

// A backend is busy if it is not waiting for the client. Before and after every protocol message, it is
// briefly busy while its title says "idle". So it counts as working only if two samples in a row find it busy
// with the same title.
TEST(Episodes, ASingleBusySampleWhileTheTitleSaysIdleDoesNotCountAsWorking) {
  SimulatedBackend backend;
  // These are two busy samples in a row, but each run() publishes a new title.
  backend.run(kIdle, 1);
  backend.run(kIdle, 1);
  backend.wait_for(kClientRead, 5);
  // This busy sample is between two waits for the client.
  backend.wait_for(kNoWaitEvent, 1);
  backend.wait_for("ClientWrite", 30);
  backend.become_idle();
  EXPECT_EQ(backend.working_samples, 0);
}

TEST(Episodes, AWaitThatBeganBeforeTheClockWasSetBackIsStillAnEpisode) {
  SimulatedBackend backend;
  backend.run("SELECT", /*cycles=*/0, kRelationWait);
  backend.set_clock_back(600);
  backend.continue_for(20);
  backend.become_idle();
  ASSERT_EQ(backend.episode_times.size(), 1U);
  const auto [began, ended] = backend.episode_times[0];
  EXPECT_NEAR(ended - began, 20 * kCycleTime, kCycleTime);
}

TEST(Episodes, TheEpisodesOfARandomScriptNeverOverlap) {
  constexpr std::array<std::string_view, 3> kWaitEvents{kNoWaitEvent, kRelationWait, "PgSleep"};
  std::mt19937 random(1);
  SimulatedBackend backend;
  for (int i = 0; i < 20'000; ++i) {
    const auto cycles = static_cast<int>(1 + random() % 25);
    const std::string_view wait_event = kWaitEvents[random() % kWaitEvents.size()];
    backend.blocked_count = random() % 4 == 0 ? 1 : 0;
    backend.blockers = {static_cast<int32_t>(random() % 3)};
    switch (random() % 5) {
      case 0: backend.continue_for(cycles); break;
      case 1: backend.wait_for(wait_event, cycles); break;
      case 2: backend.run(kIdle, cycles, wait_event); break;
      case 3: backend.run(kIdleInTransaction, cycles, wait_event); break;
      default: backend.run("SELECT", cycles, wait_event); break;
    }
  }
  const auto& times = backend.episode_times;
  ASSERT_GT(times.size(), 5000U) << "too few episodes for the test to mean something";
  for (size_t i = 1; i < times.size(); ++i) ASSERT_LE(times[i - 1].ended, times[i].began) << "episode " << i;
}

}  // namespace
}  // namespace fastpaths
