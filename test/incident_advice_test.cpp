// Tests how the advice classifies and ranks incidents, with a made-up activity history. The TAP tests cause
// the real incidents. These tests are about the limits between the kinds, which a real server cannot hit
// exactly.
#include <gtest/gtest.h>

#include <random>

#include "advice/all_advice.h"
#include "advice/lost_time.h"
#include "cli/text/memory_scope.h"
#include "limits/process_memory.h"

namespace fastpaths {
namespace {

constexpr uint32_t kAnn = 20;
constexpr uint32_t kBob = 21;

class TestReader final : public AdviceReader {
 public:
  const char* time_text(Timestamp time) const override {
    return format("2000-01-01 second %lld", static_cast<long long>(time / kMicrosPerSecond));
  }
  std::string_view convert(std::string_view text, uint32_t /*encoding*/,
                           std::string_view /*charset*/) const override {
    return text;
  }
  bool may_see_all() const override { return !only_role; }
  bool may_see_activity_of(uint32_t role) const override { return !only_role || role == *only_role; }
  bool may_read_statements_of(uint32_t role) const override { return may_see_activity_of(role); }

  std::optional<uint32_t> only_role;
};

// One second in which processes waited for a root blocker.
struct BlamedSecond {
  int64_t second;
  uint64_t waited_ms;
  uint64_t longest_wait_ms;
  uint64_t transaction_ms;  // the age of the root's transaction
  uint64_t activity_ms;     // the age of its statement or idle time
};

// One second in which something held back the xmin horizon or WAL.
struct HeldSecond {
  uint64_t xmin_age;
  uint64_t xmin_held_ms;
  uint64_t idle_ms = 0;
  uint64_t retained_wal_bytes = 0;
};

class IncidentAdvice : public testing::Test {
 protected:
  // Returns a session of Ann's for which Bob's statement waits on a row of "orders".
  static BlameGroup row_holder(std::string_view state, int32_t pid = 7) {
    BlameGroup root{};
    root.userid = kAnn;
    root.usename = "ann";
    root.application_name = "batch";
    root.root_kind = kProcessRoot;
    root.state = state;
    root.wait_kind = kLockWait;
    root.lock_type = kTransactionLock;
    root.object = "orders";
    root.waits_for = "a row of orders";
    root.waiter_userid = kBob;
    root.waiter_statement = {/*query_id_or_hash=*/99, /*has_query_id=*/1};
    root.pid = pid;
    return root;
  }

  void add_blame(const BlameGroup& root, const BlamedSecond& blamed) {
    const uint64_t seen_at = blamed.second * kMicrosPerSecond;
    SeriesValues values{};
    values[kBlamedMs] = blamed.waited_ms;
    values[kBlameSeenAt] = seen_at;
    values[kLongestWaitMs] = blamed.longest_wait_ms;
    values[kRootTransactionMs] = blamed.transaction_ms;
    values[kRootTransactionStart] = seen_at - blamed.transaction_ms * 1000;
    values[kRootActivityMs] = blamed.activity_ms;
    values[kRootActivityStart] = seen_at - blamed.activity_ms * 1000;
    add(input_.data.blame, root, blamed.second, values);
  }

  void add_load(int64_t second, uint64_t active_ms, uint64_t transactions) {
    input_.data.timeline.push_back(
        {{second, 1}, /*sampled_seconds=*/1, active_ms, transactions, /*were_locks_counted=*/true});
  }

  // Adds ten seconds in which three processes wait briefly for rows, and two others work.
  void add_short_row_waits(uint64_t transactions_per_second) {
    for (int64_t second = 100; second < 110; ++second) {
      add_blame(row_holder(kActive),
                {second, 3000, /*longest_wait_ms=*/50, /*transaction_ms=*/5, /*activity_ms=*/1});
      add_load(second, /*active_ms=*/5000, transactions_per_second);
    }
  }

  void add_ended_sessions(uint64_t sessions, uint64_t transactions, uint64_t most_connections) {
    ClientGroup client{};
    client.usename = "ann";
    client.has_application_name = 1;
    SeriesValues values{};
    values[kEndedSessions] = sessions;
    values[kEndedSessionTransactions] = transactions;
    values[kMostConnections] = most_connections;
    input_.data.clients = {};
    add(input_.data.clients, client, /*second=*/100, values);
  }

  // Adds a second in which a connection was refused, because all 35 were in use.
  void add_refusal() {
    ErrorGroup refusal{};
    refusal.kind = kServerFullError;
    add(input_.data.errors, refusal, /*second=*/100, SeriesValues{1});
    CounterGroup sampled_seconds{};
    sampled_seconds.counter = kSampledSeconds;
    SeriesValues values{};
    values[kCounterMaximum] = 35;
    add(input_.data.counters, sampled_seconds, /*second=*/100, values);
  }

  void add_idle_connections(std::string_view application, uint64_t most_connections, uint64_t idle_ms) {
    ClientGroup client{};
    client.application_name = application;
    client.has_application_name = 1;
    SeriesValues values{};
    values[kClientIdleMs] = idle_ms;
    values[kMostConnections] = most_connections;
    add(input_.data.clients, client, /*second=*/100, values);
  }

  // Adds a second in which this holder was sampled.
  void add_holder(const HolderGroup& holder, const HeldSecond& held) {
    constexpr int64_t kSecond = 5000;
    SeriesValues values{};
    values[kHeldSeconds] = 1;
    values[kHolderSeenAt] = (kSecond + 1) * kMicrosPerSecond;
    values[kXminAge] = held.xmin_age;
    values[kXminHeldMs] = held.xmin_held_ms;
    values[kHolderIdleMs] = held.idle_ms;
    values[kRetainedWalBytes] = held.retained_wal_bytes;
    input_.data.holders = {};
    input_.data.timeline.clear();
    add(input_.data.holders, holder, kSecond, values);
    add_load(kSecond, /*active_ms=*/0, /*transactions=*/0);
  }

  static HolderGroup holder_of_kind(HolderKind kind, uint32_t flags = 0) {
    HolderGroup holder{};
    holder.kind = kind;
    holder.flags = flags;
    holder.pid = 7;
    holder.application_name = "report";
    if (kind == kSlotHolder || kind == kPreparedHolder) holder.name = "left_over";
    return holder;
  }

  template <class Group>
  static void add(Series<Group>& series, const Group& group, int64_t second, const SeriesValues& values) {
    series.groups.push_back(group);
    series.add_sample({second, 1}, series.groups.size() - 1, values);
  }

  void set_waiting_statement(std::string_view text) {
    input_.data.texts.clear();
    input_.data.add_text(
        {{kBob, /*datid=*/0, /*query_id_or_hash=*/99}, /*encoding=*/0, /*charset=*/{}, text});
  }

  AdviceRows rows() { return advise(input_, reader_); }

  // Returns a text such as "waiting hot_row 3000", with one line for each row.
  std::string summary() {
    std::string text;
    for (const Advice& row : rows()) {
      text += format("%s%s %s %llu", text.empty() ? "" : "\n", severity_name(row.severity).data(), row.kind,
                     Count{row.waited_ms.value_or(0)});
    }
    return text;
  }

  bool first_row_says(std::string_view words) {
    return std::string_view(rows().at(0).text.advice).find(words) != std::string_view::npos;
  }

  TemporaryMemoryScope scope_;
  AdviceInput input_;
  TestReader reader_;
};

TEST_F(IncidentAdvice, TheFirstSecondOfALongIdleTimeBelongsToTheIdleTransaction) {
  add_blame(row_holder(kIdleInTransaction), {100, 900, 200, /*transaction_ms=*/300, /*activity_ms=*/200});
  add_blame(row_holder(kIdleInTransaction), {101, 1000, 1200, /*transaction_ms=*/1300, /*activity_ms=*/1200});
  EXPECT_EQ(summary(), "waiting idle_transaction 1900");
}

TEST_F(IncidentAdvice, ShortIdleTimesInALongTransactionAreABusyTransaction) {
  add_blame(row_holder(kIdleInTransaction), {100, 1000, 2000, /*transaction_ms=*/3000, /*activity_ms=*/999});
  EXPECT_EQ(summary(), "waiting busy_transaction 1000");
}

TEST_F(IncidentAdvice, ALaterTransactionOfTheSameSessionIsJudgedByItself) {
  add_blame(row_holder(kIdleInTransaction), {100, 5000, 2000, /*transaction_ms=*/3000, /*activity_ms=*/3000});
  add_blame(row_holder(kIdleInTransaction), {200, 600, 20, /*transaction_ms=*/20, /*activity_ms=*/10});
  EXPECT_EQ(summary(), "waiting idle_transaction 5000\nharmless hot_row 600");
}

TEST_F(IncidentAdvice, ShortWaitsOf20MsForEachTransactionAreSerious) {
  add_short_row_waits(/*transactions_per_second=*/150);
  EXPECT_EQ(summary(), "waiting hot_row 30000");
}

TEST_F(IncidentAdvice, ShortWaitsOfLessThan20MsForEachTransactionAreHarmless) {
  add_short_row_waits(/*transactions_per_second=*/151);
  EXPECT_EQ(summary(), "harmless hot_row 30000");
}

TEST_F(IncidentAdvice, SkipLockedIsRecommendedOnlyForAStatementThatTakesTheFirstFreeRow) {
  add_short_row_waits(/*transactions_per_second=*/10);
  set_waiting_statement("select id from orders\nlimit $1 for\tupdate");
  EXPECT_TRUE(first_row_says("SKIP LOCKED"));
  set_waiting_statement("SELECT total FROM orders WHERE id = $1 FOR UPDATE");
  EXPECT_FALSE(first_row_says("SKIP LOCKED"));
}

TEST_F(IncidentAdvice, ASmallLossBesideAHundredfoldLossIsHarmless) {
  add_blame(row_holder(kIdleInTransaction),
            {100, 500'000, 2000, /*transaction_ms=*/3000, /*activity_ms=*/3000});
  add_blame(row_holder(kActive, /*pid=*/8), {200, 2000, 2000, /*transaction_ms=*/3000, /*activity_ms=*/3000});
  EXPECT_EQ(summary(), "waiting idle_transaction 500000\nharmless busy_transaction 2000");
}

TEST_F(IncidentAdvice, LockWaitsWithoutBlameGetARowThatSaysSo) {
  SampleGroup waiter{};
  waiter.wait_event_type = "Lock";
  waiter.wait_event = "relation";
  add(input_.data.samples, waiter, /*second=*/100, {8000});
  EXPECT_EQ(summary(), "waiting unknown_blocker 8000");
}

TEST_F(IncidentAdvice, AnOrdinaryRoleLearnsNothingAboutAnotherRolesBlocker) {
  add_blame(row_holder(kIdleInTransaction), {100, 5000, 2000, /*transaction_ms=*/3000, /*activity_ms=*/3000});
  reader_.only_role = kBob;
  EXPECT_EQ(summary(), "");
}

TEST_F(IncidentAdvice, ABlockerDoesNotLearnTheStatementsOfAnotherRoleThatItBlocked) {
  add_blame(row_holder(kIdleInTransaction), {100, 5000, 2000, /*transaction_ms=*/3000, /*activity_ms=*/3000});
  set_waiting_statement("UPDATE secrets");
  EXPECT_TRUE(first_row_says("secrets"));
  reader_.only_role = kAnn;
  EXPECT_FALSE(first_row_says("secrets"));
}

TEST_F(IncidentAdvice, ChurnNeedsFiftyConnectsWithAtMostThreeTransactionsEach) {
  add_ended_sessions(/*sessions=*/50, /*transactions=*/150, /*most_connections=*/1);
  EXPECT_EQ(summary(), "harmless connection_churn 0");
  add_ended_sessions(/*sessions=*/50, /*transactions=*/151, /*most_connections=*/1);
  EXPECT_EQ(summary(), "");
  add_ended_sessions(/*sessions=*/49, /*transactions=*/49, /*most_connections=*/1);
  EXPECT_EQ(summary(), "");
}

TEST_F(IncidentAdvice, ConnectionsThatWereAllOpenAtOnceAreNotChurn) {
  add_ended_sessions(/*sessions=*/90, /*transactions=*/90, /*most_connections=*/90);
  EXPECT_EQ(summary(), "");
}

TEST(Periods, AgreeWithASetOfSeconds) {
  const TemporaryMemoryScope scope;
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    Periods periods;
    std::set<int64_t> seconds;
    for (int i = 0; i < 20; ++i) {
      const RowTime time{static_cast<int64_t>(random() % 100), static_cast<int64_t>(1 + random() % 5)};
      int64_t shared_seconds = 0;
      for (int64_t second = 0; second < time.duration_seconds; ++second)
        shared_seconds += seconds.insert(time.start_second + second).second ? 0 : 1;
      ASSERT_EQ(periods.shared_seconds(time), shared_seconds);
      periods.add(time);
    }
    ASSERT_EQ(periods.total_seconds(), seconds.size());
  }
}

// ---- The xmin horizon, WAL and wraparound ----

constexpr uint64_t kTenMinutesMs = 600'000;

TEST_F(IncidentAdvice, ARunningQueryOrAStandbyMustBeOldInTransactionsAndByTheClock) {
  for (const HolderKind kind : {kSessionHolder, kStandbyHolder}) {
    add_holder(holder_of_kind(kind), {/*xmin_age=*/5'000'000, kTenMinutesMs - 1});
    EXPECT_EQ(summary(), "");
    add_holder(holder_of_kind(kind), {/*xmin_age=*/99'999, kTenMinutesMs});
    EXPECT_EQ(summary(), "");
    add_holder(holder_of_kind(kind), {/*xmin_age=*/100'000, kTenMinutesMs});
    EXPECT_EQ(summary(), "warning xmin_horizon 0");
  }
}

TEST_F(IncidentAdvice, AHolderForWhichNobodyIsWorkingNeedNotBeOldByTheClock) {
  add_holder(holder_of_kind(kPreparedHolder), {/*xmin_age=*/100'000, /*xmin_held_ms=*/1});
  EXPECT_EQ(summary(), "warning xmin_horizon 0");
  add_holder(holder_of_kind(kSlotHolder), {/*xmin_age=*/100'000, /*xmin_held_ms=*/1});
  EXPECT_EQ(summary(), "warning xmin_horizon 0");
  add_holder(holder_of_kind(kSlotHolder, kIsActiveSlot), {/*xmin_age=*/100'000, /*xmin_held_ms=*/1});
  EXPECT_EQ(summary(), "");
}

TEST_F(IncidentAdvice, ASlotThatIsInUseMayRetainMoreWalThanAnInactiveOne) {
  constexpr uint64_t kGiB = uint64_t{1} << 30;
  const auto summary_for = [&](uint32_t flags, uint64_t retained_wal_bytes) {
    add_holder(holder_of_kind(kSlotHolder, flags), {0, 0, 0, retained_wal_bytes});
    return summary();
  };
  EXPECT_EQ(summary_for(/*flags=*/0, kGiB - 1), "");
  EXPECT_EQ(summary_for(/*flags=*/0, kGiB), "warning retained_wal 0");
  EXPECT_TRUE(first_row_says("pg_drop_replication_slot('left_over')"));
  EXPECT_EQ(summary_for(kIsActiveSlot, 16 * kGiB - 1), "");
  EXPECT_EQ(summary_for(kIsActiveSlot, 16 * kGiB), "warning retained_wal 0");
  EXPECT_FALSE(first_row_says("pg_drop_replication_slot"));
}

TEST_F(IncidentAdvice, TheIdleLeaderOfAParallelDumpIsNotEnded) {
  HolderGroup dump = holder_of_kind(kSessionHolder, kIsIdleInTransaction);
  dump.application_name = "pg_dump";
  input_.running = RunningServer{};
  add_holder(dump, {/*xmin_age=*/100'000, /*xmin_held_ms=*/5000, /*idle_ms=*/5000});
  EXPECT_EQ(summary(), "");
  add_holder(dump, {/*xmin_age=*/100'000, kTenMinutesMs, /*idle_ms=*/kTenMinutesMs});
  EXPECT_EQ(rows().at(0).text.fix, nullptr);
}

TEST_F(IncidentAdvice, AnIdleTransactionOfUnknownAgeIsNotSaidToBeWorking) {
  add_holder(holder_of_kind(kSessionHolder, kIsIdleInTransaction), {/*xmin_age=*/100'000, kTenMinutesMs});
  EXPECT_FALSE(first_row_says("working"));
  EXPECT_FALSE(first_row_says("Let it finish"));
}

TEST_F(IncidentAdvice, AHarmlessOverflowOfSubtransactionsHasNoFix) {
  input_.running = RunningServer{};
  add_holder(holder_of_kind(kSessionHolder, kIsIdleInTransaction | kHasOverflowedSubtransactions),
             {/*xmin_age=*/70, /*xmin_held_ms=*/5000, /*idle_ms=*/5000});
  EXPECT_EQ(summary(), "harmless subtransaction_overflow 0");
  EXPECT_EQ(rows().at(0).text.fix, nullptr);
}

TEST_F(IncidentAdvice, AnOrdinaryRoleIsNotToldThatItsSerializableTransactionIsTheOldest) {
  HolderGroup own = holder_of_kind(kSessionHolder, kIsIdleInTransaction | kIsSerializable);
  own.userid = kBob;
  add_holder(own, {/*xmin_age=*/10, /*xmin_held_ms=*/2000, /*idle_ms=*/2000});
  ErrorGroup error{};
  error.userid = kBob;
  error.kind = kPredicateLocksFullError;
  add(input_.data.errors, error, /*second=*/5000, {1});
  EXPECT_TRUE(first_row_says("pid 7"));
  reader_.only_role = kBob;
  EXPECT_FALSE(first_row_says("pid 7"));
}

TEST_F(IncidentAdvice, ALogicalSlotThatKeepsTheCatalogsFromBeingFrozenIsNamedAtWraparound) {
  constexpr uint64_t kAge = 1'500'000'000;
  add_holder(holder_of_kind(kSlotHolder, kIsLogicalSlot), {/*xmin_age=*/0, /*xmin_held_ms=*/1});
  input_.data.holders.samples.at(0).values[kCatalogXminAge] = kAge;
  CounterGroup counter{};
  counter.counter = kOldestXidAge;
  add(input_.data.counters, counter, /*second=*/5000, {0, kAge});
  EXPECT_EQ(std::string(rows().at(0).kind), "wraparound");
  EXPECT_TRUE(first_row_says("cannot freeze past the logical replication slot left_over"));

  // The slot is gone in the next second.
  add_load(/*second=*/5001, /*active_ms=*/0, /*transactions=*/0);
  EXPECT_FALSE(first_row_says("cannot freeze past"));
}

TEST_F(IncidentAdvice, OneBurstOfMultiXactsIsNoWarning) {
  const auto add_second = [&](int64_t second) {
    CounterGroup counter{};
    counter.counter = kCreatedMultiXacts;
    add(input_.data.counters, counter, second, {10'000});
    counter.counter = kCreatedMultiXactMembers;
    add(input_.data.counters, counter, second, {60'000});
  };
  add_second(100);
  EXPECT_EQ(summary(), "harmless multixacts 0");
  for (int64_t second = 101; second < 110; ++second) add_second(second);
  EXPECT_EQ(summary(), "warning multixacts 0");
}

TEST_F(IncidentAdvice, ALargeProcessThatHasExitedIsNoFinding) {
  MemoryGroup process{};
  process.pid = 7;
  process.backend_type = kClientBackend;
  process.is_idle = 1;
  add(input_.data.memory, process, /*second=*/100, {0, 300 << 20, 100 * kMicrosPerSecond});
  add_load(/*second=*/110, /*active_ms=*/0, /*transactions=*/0);
  EXPECT_EQ(summary(), "warning process_memory 0");

  MemoryGroup exit{};
  exit.pid = 7;
  add(input_.data.memory, exit, /*second=*/105, {0, 0, 105 * kMicrosPerSecond});
  EXPECT_EQ(summary(), "");
  const TempVector<ProcessSize> sizes = find_process_sizes(input_.data.memory, kMaxTimestamp);
  EXPECT_EQ(sizes.at(0).private_bytes, uint64_t{300} << 20) << "the last size should be kept";
}

TEST_F(IncidentAdvice, OneEarlierSampleIsTooLittleToShowAChangeOfPlan) {
  const auto summary_after = [&](uint64_t previous_samples) {
    PlanGroup plan{};
    plan.key = {kAnn, /*datid=*/0, /*query_id=*/99, /*plan_id=*/2};
    plan.change = {100 * kMicrosPerSecond, /*previous_plan_id=*/1, /*previous_mean_micros=*/100,
                   previous_samples, /*previous_flags=*/0};
    SeriesValues values{};
    values[kPlanSamples] = 3;
    values[kPlanMicros] = 300'000;
    values[kSlowCalls] = 3;
    values[kPlanLastSeen] = 101 * kMicrosPerSecond;
    input_.data.plans = {};
    add(input_.data.plans, plan, /*second=*/101, values);
    return summary();
  };
  EXPECT_EQ(summary_after(/*previous_samples=*/1), "");
  EXPECT_EQ(summary_after(/*previous_samples=*/3), "warning plan_change 0");
}

TEST_F(IncidentAdvice, AnOlderPreparedTransactionKeepsASerializableSessionFromBeingEnded) {
  input_.running = RunningServer{};
  add_holder(holder_of_kind(kSessionHolder, kIsIdleInTransaction | kIsSerializable),
             {/*xmin_age=*/10, /*xmin_held_ms=*/2000, /*idle_ms=*/2000});
  SeriesValues values{};
  values[kHolderSince] = 1;
  values[kHolderSeenAt] = 5001 * kMicrosPerSecond;
  input_.data.holders.samples.at(0).values[kHolderSince] = 2;
  add(input_.data.holders, holder_of_kind(kPreparedHolder), /*second=*/5000, values);
  ErrorGroup error{};
  error.kind = kPredicateLocksFullError;
  add(input_.data.errors, error, /*second=*/5000, {1});
  EXPECT_TRUE(first_row_says("ROLLBACK PREPARED 'left_over'"));
  EXPECT_EQ(rows().at(0).text.fix, nullptr);
}

TEST_F(IncidentAdvice, AFullServerIsBlamedOnTheMostConnectionsAndNotOnTheOldest) {
  add_refusal();
  add_idle_connections("web", /*most_connections=*/12, /*idle_ms=*/12'000);
  add_idle_connections("cron", /*most_connections=*/22, /*idle_ms=*/3000);
  EXPECT_STREQ(rows().at(0).object, "cron");
}

TEST_F(IncidentAdvice, AFullServerIsBlamedOnNobodyIfMostConnectionsWereNotSampled) {
  add_refusal();
  add_idle_connections("web", /*most_connections=*/12, /*idle_ms=*/12'000);
  EXPECT_STREQ(rows().at(0).object, "max_connections");
  EXPECT_TRUE(first_row_says("It is not known who held the connections."));
}

TEST_F(IncidentAdvice, ASecondCrashDoesNotHideTheFirst) {
  for (const std::string_view detail : {"the first cause", "the second cause"}) {
    Event crash{};
    crash.at = static_cast<int64_t>(100 + input_.data.events.size()) * kMicrosPerSecond;
    crash.kind = kCrashEvent;
    crash.detail = detail;
    input_.data.events.push_back(crash);
  }
  input_.data.window = {0, kMaxTimestamp};
  EXPECT_TRUE(first_row_says("the second cause"));
  EXPECT_NE(strstr(rows().at(1).text.advice, "the first cause"), nullptr);
}

TEST_F(IncidentAdvice, OnlyTheLatestAgeSaysWhetherWraparoundIsNear) {
  const auto add_age = [&](int64_t second, uint64_t age) {
    CounterGroup counter{};
    counter.counter = kOldestXidAge;
    SeriesValues values{};
    values[kCounterMaximum] = age;
    add(input_.data.counters, counter, second, values);
  };
  add_age(/*second=*/100, /*age=*/1'500'000'000);
  EXPECT_EQ(summary(), "warning wraparound 0");
  EXPECT_TRUE(first_row_says("644,483,647"));
  add_age(/*second=*/101, /*age=*/200'000'000);
  EXPECT_EQ(summary(), "");
}

}  // namespace
}  // namespace fastpaths
