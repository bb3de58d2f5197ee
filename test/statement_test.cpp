// The statement's state, and the titles that follow from it.
#include <gtest/gtest.h>

#include "random_session.h"

namespace fastpaths {
namespace {

TEST(StatementState, KeepsTheFirstIdThatIsOffered) {
  StatementState statement;
  EXPECT_FALSE(statement.identify(9));
  statement.start_message(1);
  EXPECT_TRUE(statement.identify(2));
  EXPECT_FALSE(statement.identify(3));
  statement.end_message();
  EXPECT_EQ(statement.query_id(), 2U);

  statement.start_message(4);
  EXPECT_FALSE(statement.identify(0));
  EXPECT_TRUE(statement.is_identified());
  EXPECT_EQ(statement.query_id(), 4U);
}

TEST(StatementState, ThePlaceEndsWithItsMessage) {
  StatementState statement;
  statement.start_message(0);
  statement.set_location({"SELECT 1; SELECT 2", 10, 8});
  statement.end_message();
  EXPECT_EQ(statement.location().query_string, nullptr);
}

TEST(StatementState, APlannerEndsWithItsOwnSubtransactionOnly) {
  StatementState statement;
  statement.start_message(0);
  EXPECT_EQ(statement.phase(), kPreparing);
  statement.start_executing();
  statement.enter_planner(5);
  statement.abort_subtransaction(6);
  EXPECT_EQ(statement.phase(), kPlanning);
  statement.abort_subtransaction(5);
  EXPECT_EQ(statement.phase(), kExecuting);
}

TEST(StatementStateDeathTest, RefusesAnEventOutOfTurn) {
  StatementState statement;
  EXPECT_DEATH(statement.start_executing(), "is_between_messages");
}

class Statement : public testing::Test {
 protected:
  Statement() {
    server = {};
    backend.on_transaction_end(false);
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
  Watcher watcher{locks.slots(), true};
  Backend<Simulated>& backend = *watcher.backend;
};

TEST_F(Statement, HasATitleForEachMessageOfTheExtendedProtocol) {
  receive("PARSE");
  backend.statements().note_activity();
  backend.statements().on_top_level_query_analyzed({"", 0, 0}, 7, StatementKind::kOther);
  backend.on_parse_or_bind_complete(Activity::of("PARSE"));
  receive("BIND");
  backend.on_parse_or_bind_complete(Activity::of("BIND"));
  receive("SELECT");
  backend.statements().on_executor_run(Activity::of("SELECT"), 7);
  backend.end_message(MessageEnd::kStatementDone);
  backend.on_ready_for_query(TransactionStatus::kInTransaction);
  EXPECT_EQ(titles(), "PARSE:7 BIND:0 SELECT:7 idle in transaction:0 ");
}

TEST_F(Statement, AmendsItsPlaceholderWithTheTopLevelTag) {
  server.keeps_title = false;
  receive("stale");
  backend.statements().note_activity();
  backend.on_executor_start({8, false});
  EXPECT_EQ(titles(), "active:0 ");
  backend.on_executor_start({7, true});
  backend.statements().on_executor_run(Activity::of("UPDATE"), 7);
  EXPECT_EQ(titles(), "UPDATE:7 ");
}

TEST_F(Statement, PrepareGoesByTheIdOfWhatItPrepares) {
  receive("PREPARE");
  backend.statements().note_activity();
  backend.statements().on_top_level_query_analyzed({"", 0, 0}, 1, StatementKind::kPrepare);
  backend.on_utility(Activity::of("PREPARE"), 1, StatementKind::kPrepare);
  backend.statements().on_top_level_query_analyzed({"", 0, 0}, 2, StatementKind::kOther);
  EXPECT_EQ(titles(), "PREPARE:2 ");
}

TEST_F(Statement, AProcedureThatCommitsStaysOneStatement) {
  receive("CALL");
  backend.on_utility(Activity::of("CALL"), 3, StatementKind::kOther);
  backend.on_transaction_end(false);
  server.transaction_start = 99;
  backend.statements().note_activity();
  EXPECT_EQ(titles(), "CALL:3 ");
  EXPECT_EQ(backend.own().entry().transaction_start.get(), 99);
}

TEST_F(Statement, SwitchingTitlesOffLeavesAnEmptyOneThatIsNeverAmended) {
  receive("SELECT");
  backend.statements().note_activity();
  backend.statements().set_title_tracking(false);
  backend.statements().set_title_tracking(true);
  backend.statements().on_top_level_query_analyzed({"", 0, 0}, 7, StatementKind::kOther);
  EXPECT_EQ(titles(), "SELECT:0 :0 ");
}

TEST_F(Statement, WithholdsTheIdOfAnyPreparedStatementWithAPasswordAtBind) {
  backend.statements().withhold_query_id(7);
  backend.statements().withhold_query_id(8);
  receive("BIND");
  server.query_id = 7;
  server.has_password = true;
  backend.on_parse_or_bind_complete(Activity::of("BIND"));
  EXPECT_EQ(titles(), "BIND:0 ");
}

TEST(RandomStatements, LeaveNothingBehind) {
  for (uint32_t seed = 1; seed <= 30; ++seed) {
    SCOPED_TRACE(seed);
    RandomSession session(seed);
    auto& backend = *session.watcher.backend;
    for (int i = 0; i < 200; ++i) {
      session.exchange();
      if (!session.is_client && server.transaction_start != 0) continue;
      const StatementState& statement = backend.statement();
      ASSERT_TRUE(statement.is_between_messages() && statement.awaits_first_activity());
      ASSERT_EQ(statement.planner_depth(), 0);
      ASSERT_EQ(statement.query_id(), 0U);
      ASSERT_EQ(statement.location().query_string, nullptr);
      ASSERT_TRUE(backend.locks().overflows().is_empty() &&
                  !backend.locks().requests().has_pending_request());
      ASSERT_EQ(backend.locks().statement_locks().requests, 0U);
      ASSERT_FALSE(backend.locks().statement_locks().was_partly_reported);
      ASSERT_EQ(backend.own().entry().transaction_start.get(), server.transaction_start);

      const std::vector<Title> titles = session.watcher.titles();
      ASSERT_EQ(titles.empty(), !session.is_client);
      ASSERT_TRUE(std::is_sorted(titles.begin(), titles.end(),
                                 [](const Title& a, const Title& b) { return a.since < b.since; }));
    }
  }
}

}  // namespace
}  // namespace fastpaths
