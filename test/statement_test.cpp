// The statement's state, and the titles that follow from it.
#include <gtest/gtest.h>

#include "random_session.h"

namespace fastpaths {
namespace {

TEST(StatementState, KeepsTheFirstIdThatIsOffered) {
  StatementState statement;
  EXPECT_FALSE(statement.identified(9));
  statement.message_begun(1);
  EXPECT_TRUE(statement.identified(2));
  EXPECT_FALSE(statement.identified(3));
  statement.message_ended();
  EXPECT_EQ(statement.query_id(), 2U);

  statement.message_begun(4);
  EXPECT_FALSE(statement.identified(0));
  EXPECT_TRUE(statement.is_identified());
  EXPECT_EQ(statement.query_id(), 4U);
}

TEST(StatementState, ThePlaceEndsWithItsMessage) {
  StatementState statement;
  statement.message_begun(0);
  statement.located({"SELECT 1; SELECT 2", 10, 8});
  statement.message_ended();
  EXPECT_EQ(statement.place().message, nullptr);
}

TEST(StatementState, APlannerEndsWithItsOwnSubtransactionOnly) {
  StatementState statement;
  statement.message_begun(0);
  EXPECT_EQ(statement.phase(), kPreparing);
  statement.executing();
  statement.planner_entered();
  statement.outermost_planner_runs_in(5);
  statement.subtransaction_aborted(6);
  EXPECT_EQ(statement.phase(), kPlanning);
  statement.subtransaction_aborted(5);
  EXPECT_EQ(statement.phase(), kExecuting);
}

TEST(StatementStateDeathTest, RefusesAnEventOutOfTurn) {
  StatementState statement;
  EXPECT_DEATH(statement.executing(), "is_between_messages");
}

class Statement : public testing::Test {
 protected:
  Statement() {
    server = {};
    backend.transaction_ended(false);
  }

  static void receive(const char* title) {
    server.statement_start = server.state_start = server.clock += 10;
    server.title.assign(title);
    server.has_query_text = true;
  }

  std::string titles() const {
    std::string text;
    for (const Title& title : watcher.titles())
      text += std::string(title.activity.view()) + ":" + std::to_string(title.query_id) + " ";
    return text;
  }

  LockManager locks{1};
  Watcher<Path::kFast> watcher{locks.slots(), true};
  Backend<Simulated>& backend = *watcher.backend;
};

TEST_F(Statement, HasATitleForEachMessageOfTheExtendedProtocol) {
  receive("PARSE");
  backend.notice_work();
  backend.analyzed({"", 0, 0}, 7, Utility::kOther);
  backend.step_completed<Path::kSlow>(Activity::of("PARSE"));
  receive("BIND");
  backend.step_completed<Path::kSlow>(Activity::of("BIND"));
  receive("SELECT");
  backend.executor_running<Path::kSlow>(TestQuery{7});
  backend.message_ended<Path::kSlow>(Ending::kDone);
  backend.ready_for_query<Path::kSlow>(TransactionStatus::kInTransaction);
  EXPECT_EQ(titles(), "PARSE:7 BIND:0 SELECT:7 idle in transaction:0 ");
}

TEST_F(Statement, AmendsItsPlaceholderWithTheTopLevelTag) {
  server.keeps_title = false;
  receive("stale");
  backend.notice_work();
  backend.executor_running<Path::kSlow>(TestQuery{8, false});
  EXPECT_EQ(titles(), "active:0 ");
  backend.executor_starting<Path::kSlow>(TestQuery{7});
  backend.executor_running<Path::kSlow>(TestQuery{7, true, Activity::of("UPDATE")});
  EXPECT_EQ(titles(), "UPDATE:7 ");
}

TEST_F(Statement, PrepareGoesByTheIdOfWhatItPrepares) {
  receive("PREPARE");
  backend.notice_work();
  backend.analyzed({"", 0, 0}, 1, Utility::kPrepare);
  backend.utility_running(Activity::of("PREPARE"), 1, Utility::kPrepare);
  backend.analyzed({"", 0, 0}, 2, Utility::kOther);
  EXPECT_EQ(titles(), "PREPARE:2 ");
}

TEST_F(Statement, AProcedureThatCommitsStaysOneStatement) {
  receive("CALL");
  backend.utility_running(Activity::of("CALL"), 3, Utility::kOther);
  backend.transaction_ended(false);
  server.transaction_start = 99;
  backend.notice_work();
  EXPECT_EQ(titles(), "CALL:3 ");
  EXPECT_EQ(backend.own().entry().transaction_start.get(), 99);
}

TEST_F(Statement, SwitchingTitlesOffLeavesAnEmptyOneThatIsNeverAmended) {
  receive("SELECT");
  backend.notice_work();
  backend.switch_titles(false);
  backend.switch_titles(true);
  backend.analyzed({"", 0, 0}, 7, Utility::kOther);
  EXPECT_EQ(titles(), "SELECT:0 :0 ");
}

TEST(RandomStatements, LeaveNothingBehind) {
  for (uint32_t seed = 1; seed <= 30; ++seed) {
    SCOPED_TRACE(seed);
    RandomSession session(seed);
    const auto& backend = *session.fast.backend;
    for (int i = 0; i < 200; ++i) {
      session.exchange();
      if (!session.is_client && server.transaction_start != 0) continue;
      const StatementState& statement = backend.statement();
      ASSERT_TRUE(statement.is_between_messages() && statement.awaits_work());
      ASSERT_EQ(statement.planner_depth(), 0);
      ASSERT_EQ(statement.query_id(), 0U);
      ASSERT_EQ(statement.place().message, nullptr);
      ASSERT_TRUE(backend.overflows().is_empty() && !backend.locks().has_pending());
      ASSERT_EQ(backend.locks().statement().requests, 0U);
      ASSERT_FALSE(backend.locks().statement().step_reported);
      ASSERT_EQ(backend.own().entry().transaction_start.get(), server.transaction_start);

      const std::vector<Title> titles = session.fast.titles();
      ASSERT_EQ(titles.empty(), !session.is_client);
      ASSERT_TRUE(std::is_sorted(titles.begin(), titles.end(),
                                 [](const Title& a, const Title& b) { return a.since < b.since; }));
    }
  }
}

}  // namespace
}  // namespace fastpaths
